#pragma once

#include <systole/hal/kernels/sharded_arguments.hpp>
#include <systole/hal/remote.hpp>

namespace systole::hal {

/// An entry of a table of u32 in device memory.
inline uint32_t table_entry(Address table, uint64_t index) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): device memory has fixed addresses
  return *reinterpret_cast<const volatile uint32_t*>(table + index * sizeof(uint32_t));
}

/// Brings every rank's shard to this chip, by both ways along the tour. The first core passes them on as they arrive,
/// and tells the other cores. Every shard has its own place, so nothing waits for room.
class ShardRelay {
 public:
  struct Shard {
    uint32_t rank;
    SemaphoreCount ready;
  };

  ShardRelay(const RelayArguments& plan, Allocator& allocator)
      : plan_(plan), arrived_{RemoteSemaphore(allocator), RemoteSemaphore(allocator)}, told_(allocator) {}

  /// Call it for each index in turn. It first queues the sends that the next visits, here and elsewhere, depend on.
  Shard visit(uint32_t index) {
    const TourPlace& place = plan_.place;
    const TourPlace::Visit visit = place.visit(index);
    if (core_ == 0) {
      pass_on(visit.distance + 1);
      if (index + 1 < place.ranks) {
        tell_of(place.visit(index + 1));
      }
    }
    if (core_ != 0) {
      return {rank_of(visit), told_.reached(index)};
    }
    return {rank_of(visit), place.is_opposite(visit.distance) ? told_.reached(1) : arrival(visit)};
  }

  Address address(unsigned tensor, uint32_t rank) const {
    return rank == rank_ ? plan_.own[tensor] : plan_.gathered[tensor] + rank * plan_.bytes;
  }

  void finish() {
    if (core_ == 0) {
      pass_on(plan_.place.ranks);
      remote_at(0).drain();
      remote_at(1).drain();
      remote_at(remote::kSignalQueue).drain();
    }
  }

 private:
  static constexpr uint64_t kCut = 256;  ///< Where the memory's bursts end.

  SemaphoreCount arrival(TourPlace::Visit visit) const { return arrived_[visit.way].reached(visit.distance); }

  /// Of a shard that comes in halves this core tells itself too, so that one count stands for both.
  void tell_of(TourPlace::Visit visit) const {
    const bool halves = plan_.place.is_opposite(visit.distance);
    const SemaphoreCount other_half = halves ? arrival({1 - visit.way, visit.distance}) : SemaphoreCount{};
    for (uint32_t core = halves ? 0 : 1; core < cores_; ++core) {
      remote_signal({rank_, core}, told_.signal(), {.wait = {arrival(visit), other_half}});
    }
  }

  uint32_t rank_of(TourPlace::Visit visit) const {
    return visit.distance == 0 ? rank_ : table_entry(plan_.place.tour, plan_.place.origin(visit.way, visit.distance));
  }

  /// At least so many shards by either way, and as many more as the queues have room for.
  void pass_on(uint32_t least) {
    for (bool sent = true; sent;) {
      sent = false;
      for (unsigned way = 0; way < 2; ++way) {
        if (sent_[way] < plan_.place.leaving(way) && (sent_[way] < least || has_room(way))) {
          send({way, sent_[way]++});
          sent = true;
        }
      }
    }
  }

  static bool has_room(unsigned way) {
    return remote_at(way).read(queue::kPending) + 2 <= remote_at(way).read(queue::kDepth);
  }

  void send(TourPlace::Visit shard) const {
    const uint32_t rank = rank_of(shard);
    const unsigned tensors = plan_.own[1] != 0 ? 2 : 1;
    const Extent part = plan_.place.is_opposite(shard.distance + 1)
                            ? block_of(plan_.bytes, share_of(plan_.bytes, 2, kCut), shard.way)
                            : Extent{0, plan_.bytes};
    for (unsigned tensor = 0; tensor < tensors; ++tensor) {
      remote_copy(
          shard.way, {plan_.place.neighbours[shard.way], 0},
          {address(tensor, rank) + part.start, plan_.gathered[tensor] + rank * plan_.bytes + part.start, part.size},
          tensor + 1 == tensors ? arrived_[shard.way].signal() : SemaphoreCount{}, {.wait = {arrival(shard)}});
    }
  }

  const RelayArguments& plan_;
  const uint32_t rank_ = my_rank();
  const uint32_t core_ = my_core();
  const uint64_t cores_ = read_control(control::kCoreCount);
  RemoteSemaphore arrived_[2];
  RemoteSemaphore told_;
  uint32_t sent_[2]{};
};

}  // namespace systole::hal
