#pragma once

#include <systole/hal/firmware.hpp>
#include <systole/hal/remote_registers.hpp>

// Firmware on a slice. It knows chips only by rank: the slice's places, as Torus numbers them. Where the ranks have
// been placed on other chips, the same kernel runs unchanged, and its neighbours are just farther away.
//
// Every core runs the same firmware, so semaphores and VMEM that all take from an Allocator in the same order have the
// same numbers and addresses everywhere.
namespace systole::hal {

template <Bus B>
using RemoteDriver = QueueDriver<B, RemoteCommand>;

/// `queue` is below port_count(), or remote::kSignalQueue. Only a slice has send queues.
inline RemoteDriver<CoreBus> remote_at(uint64_t queue) { return {{}, map::send_queue(queue)}; }

inline uint32_t my_rank() { return static_cast<uint32_t>(read_control(control::kRank)); }
inline uint32_t my_core() { return static_cast<uint32_t>(read_control(control::kCoreIndex)); }
inline uint32_t rank_count() { return static_cast<uint32_t>(read_control(control::kChipCount)); }

/// 4 or 6, whether or not the slice connects them all; 0 without a slice.
inline uint32_t port_count() { return static_cast<uint32_t>(read_control(control::kPortCount)); }

inline Torus slice_shape() {
  Torus torus;
  for (unsigned axis = 0; axis < kAxes; ++axis) {
    torus.size[axis] = static_cast<uint32_t>(read_control(control::kSliceSize, axis));
    torus.wraps[axis] = read_control(control::kSliceWraps, axis) != 0;
  }
  torus.twisted = read_control(control::kSliceTwisted) != 0;
  return torus;
}

/// A semaphore that peers signal. A peer may be ahead, so unlike a Semaphore it counts from 0, not from what it holds.
class RemoteSemaphore {
 public:
  RemoteSemaphore() = default;
  explicit RemoteSemaphore(Allocator& allocator) : index_(allocator.semaphore_index()) {}

  /// For the `arrival` of a command to the peer.
  SemaphoreCount signal(uint64_t amount = 1) const { return SemaphoreCount::of(index_, amount); }

  /// For a `wait` here: reached once this many have arrived since the kernel began.
  SemaphoreCount reached(uint64_t total) const { return SemaphoreCount::of(index_, total); }

  /// For a `wait` here: reached once this many have arrived beyond those of earlier calls.
  SemaphoreCount next(uint64_t more = 1) { return reached(awaited_ += more); }

 private:
  unsigned index_ = 0;
  uint64_t awaited_ = 0;
};

/// Queues a remote DMA. `sync` is this core's side: what it waits for, and what it signals once the source is free.
[[gnu::always_inline]] inline void remote_copy(uint64_t queue, Peer to, const DmaCommand& copy, SemaphoreCount arrival,
                                               const Sync& sync = {}, Site site = Site::here()) {
  remote_at(queue).submit({copy, to, {arrival, {}}}, sync, site);
}

/// Queues a signal to a peer's semaphore, such as a credit for a buffer that `sync` waits to be free.
[[gnu::always_inline]] inline void remote_signal(Peer to, SemaphoreCount arrival, const Sync& sync = {},
                                                 uint64_t queue = remote::kSignalQueue, Site site = Site::here()) {
  remote_at(queue).submit({{}, to, {arrival, {}}}, sync, site);
}

/// No core leaves meet() before all have entered it. It orders what each had waited for, not what it had only queued.
/// Signals go up and down a tree of neighbours, so it takes about as many hops as the slice is wide.
class Barrier {
 public:
  enum class Among : uint8_t {
    kChips,  ///< This core, and the core with its number on every other chip.
    kCores,  ///< Every core of every chip.
  };

  /// It takes two semaphores.
  explicit Barrier(Allocator& allocator, Among among = Among::kChips) : entered_(allocator), released_(allocator) {
    const Peer me{my_rank(), my_core()};
    if (among == Among::kCores && me.core != 0) {
      parent_ = {me.rank, 0};
      return;
    }
    other_cores_ = among == Among::kCores ? static_cast<uint32_t>(read_control(control::kCoreCount)) - 1 : 0;
    const Torus torus = slice_shape();
    parent_ = {parent_of(torus, me.rank), me.core};
    for (unsigned port = 0; port < kPorts; ++port) {
      const uint32_t other = torus.neighbour(me.rank, port);
      if (other != Torus::kNobody && parent_of(torus, other) == me.rank) {
        children_[child_count_++] = other;
      }
    }
  }

  void meet(Site site = Site::here()) {
    wait(entered_.next(child_count_ + other_cores_));
    if (parent_.rank != Torus::kNobody) {
      remote_signal(parent_, entered_.signal(), {}, remote::kSignalQueue, site);
      wait(released_.next());
    }
    for (unsigned i = 0; i < child_count_; ++i) {
      remote_signal({children_[i], parent_.core}, released_.signal(), {}, remote::kSignalQueue, site);
    }
    for (uint32_t core = 1; core <= other_cores_; ++core) {
      remote_signal({my_rank(), core}, released_.signal(), {}, remote::kSignalQueue, site);
    }
  }

 private:
  /// One step towards the slice's middle.
  static uint32_t parent_of(const Torus& torus, uint32_t rank) {
    const Coordinates where = torus.coordinates(rank);
    for (unsigned axis = 0; axis < kAxes; ++axis) {
      if (const uint32_t middle = torus.size[axis] / 2; where.at[axis] != middle) {
        return torus.neighbour(rank, port_of(axis, where.at[axis] > middle));
      }
    }
    return Torus::kNobody;
  }

  RemoteSemaphore entered_;
  RemoteSemaphore released_;
  Peer parent_{};
  uint32_t children_[kPorts]{};
  uint32_t child_count_ = 0;
  uint32_t other_cores_ = 0;
};

}  // namespace systole::hal
