#pragma once

#include <systole/hal/kernels/collective_arguments.hpp>
#include <systole/hal/remote.hpp>
#include <systole/hal/vpu_code.hpp>

namespace systole::hal {

/// What collectives may use of a core. Every core that takes part must name the same semaphores.
struct CollectiveResources {
  unsigned first_semaphore = 0;  ///< It and those after it stand at 0, and nothing else signals them.
  unsigned program = 0;          ///< A slot of the VPU, which each start() may overwrite.
  unsigned fetch_engine = 0;     ///< DMA engines, which may be shared, with each other too.
  unsigned store_engine = 1;
};

/// The commands that collectives are made of, and a count of all that they have yet to signal.
class CollectiveUnits {
 public:
  explicit CollectiveUnits(const CollectiveResources& resources)
      : first_(resources.first_semaphore),
        program_(resources.program),
        fetcher_(dma_at(resources.fetch_engine % read_control(control::kDmaCount))),
        storer_(dma_at(resources.store_engine % read_control(control::kDmaCount))) {}

  static bool reached(SemaphoreCount goal) {
    return goal.count() == 0 ||
           CoreBus::read(semaphores::kValue.at(map::kSemaphores, goal.semaphore())) >= goal.count();
  }

  static bool can_send(unsigned queue) { return remote_at(queue).read(queue::kRoom) != 0; }
  bool can_compute() {
    return fetcher_.read(queue::kRoom) != 0 && storer_.read(queue::kRoom) != 0 &&
           (!computes_ || vpu_at().read(queue::kRoom) != 0);
  }

  void begin(const CollectiveArguments& plan, bool computes) {
    core_ = plan.core;
    channel_ = plan.channel;
    type_ = plan.type;
    row_ = plan.row;
    computes_ = computes;
    if (computes) {
      using enum vpu::Op;
      const uint8_t flags = is_float(type_) ? vpu::kFloat : 0;
      const vpu::Program<6> fold{
          {{kLoop, 2}, {kLoad, 0, flags}, {kLoad, 1, flags}, {plan.operation, 1, 2}, {kStore, 3, 2, flags}, {kEnd}}};
      vpu_at().load(program_, fold);
    }
  }

  /// Tells a peer that this core has begun, so that its buffers may be written.
  void greet(uint32_t rank) const {
    remote_signal({rank, core_}, SemaphoreCount::of(first_ + kChannels + channel_, 1));
  }
  void expect_greeting() { ++greetings_[channel_]; }

  /// Messages come in by one of kPorts inboxes. Each is a semaphore.
  void expect_arrival(unsigned inbox) { promise(kArrived + inbox); }
  uint64_t expected_arrivals(unsigned inbox) const { return expected_[kArrived + inbox]; }
  SemaphoreCount arrived(unsigned inbox, uint64_t total) const {
    return SemaphoreCount::of(first_ + kArrived + inbox, total);
  }

  /// Like the three below, it returns what is reached when the command is over. An empty copy only signals.
  SemaphoreCount send(unsigned queue, uint32_t rank, unsigned inbox, const DmaCommand& copy,
                      SemaphoreCount after = {}) {
    remote_copy(queue, {rank, core_}, copy, arrived(inbox, 1), {.wait = {after}, .signal = {promise(kSent + queue)}});
    return all(kSent + queue);
  }

  SemaphoreCount fetch(const DmaCommand& copy, SemaphoreCount after = {}, SemaphoreCount and_after = {}) {
    if (copy.width != 0) {
      fetcher_.submit(copy, {.wait = {after, and_after}, .signal = {promise(kFetched)}});
    }
    return all(kFetched);
  }

  SemaphoreCount store(const DmaCommand& copy, SemaphoreCount after = {}) {
    if (copy.width != 0) {
      storer_.submit(copy, {.wait = {after}, .signal = {promise(kStored)}});
    }
    return all(kStored);
  }

  /// result = a op b, for `bytes` and on to the end of a row.
  SemaphoreCount fold(Address result, Address a, Address b, uint64_t bytes, Sync sync = {}) {
    const auto tile = [&](Address address) { return VpuOperand::dense(address, row_ / size_of(type_), type_); };
    sync.signal[0] = promise(kFolded);
    vpu_at().submit({program_, static_cast<uint32_t>(blocks_in(bytes, row_)), {tile(a), tile(b), tile(result)}}, sync);
    return folded();
  }

  SemaphoreCount folded() const { return all(kFolded); }

  /// Whether all that was queued or expected is over, but for the sends unless `sends_too`. With `block`, it waits.
  bool settle(bool block, bool sends_too) {
    const auto over = [block](SemaphoreCount goal) {
      if (!block && !reached(goal)) {
        return false;
      }
      wait(goal);
      return true;
    };
    if (!over(SemaphoreCount::of(first_ + kChannels + channel_, greetings_[channel_]))) {
      return false;
    }
    for (uint32_t left = unsettled_ & (sends_too ? ~0U : (1U << kSent) - 1), i = 0; left != 0; left >>= 1U, ++i) {
      if ((left & 1U) != 0) {
        if (!over(all(i))) {
          return false;
        }
        unsettled_ &= ~(1U << i);
      }
    }
    return true;
  }

 private:
  // Semaphores, from the first. One unit or one peer signals each, so a count tells which commands are over.
  static constexpr unsigned kFetched = 0;
  static constexpr unsigned kFolded = 1;
  static constexpr unsigned kStored = 2;
  static constexpr unsigned kArrived = 3;
  static constexpr unsigned kSent = kArrived + kPorts;
  static constexpr unsigned kChannels = kSent + kPorts;
  static_assert(kChannels == CollectiveArguments::kSemaphores);

  SemaphoreCount promise(unsigned semaphore) {
    ++expected_[semaphore];
    unsettled_ |= 1U << semaphore;
    return SemaphoreCount::of(first_ + semaphore, 1);
  }

  SemaphoreCount all(unsigned semaphore) const { return SemaphoreCount::of(first_ + semaphore, expected_[semaphore]); }

  unsigned first_;
  uint32_t program_;
  DmaDriver<CoreBus> fetcher_;
  DmaDriver<CoreBus> storer_;
  uint32_t core_ = 0;
  unsigned channel_ = 0;
  DataType type_ = DataType::kU8;
  bool computes_ = false;
  uint64_t row_ = 0;
  uint32_t unsettled_ = 0;
  uint64_t expected_[kChannels]{};
  uint64_t greetings_[CollectiveArguments::kMostChannels]{};
};

/// Where the pieces of some members lie in a buffer that has one for each: `count` runs of `width` bytes.
struct MemberBlock {
  Address first = 0;  ///< The block for position 0 of the axis in hand.
  uint64_t step = 0;  ///< From one position's block to the next.
  uint64_t count[2]{1, 1};
  uint64_t stride[2]{};

  /// A reduction takes the axes in turn from `first_axis`, and at each keeps only its own position's block. This is
  /// what it works on after `level` of them. A gather takes the same blocks in the opposite order.
  static MemberBlock at_level(const CollectiveArguments& plan, Address buffer, unsigned first_axis, unsigned level) {
    const uint64_t strides[] = {plan.bytes, plan.bytes * plan.axes[0].size,
                                plan.bytes * plan.axes[0].size * plan.axes[1].size};
    MemberBlock block{.first = buffer};
    for (unsigned i = 0; i < plan.axis_count; ++i) {
      const unsigned axis = (first_axis + i) % plan.axis_count;
      if (i < level) {
        block.first += plan.axes[axis].position * strides[axis];
      } else if (i == level) {
        block.step = strides[axis];
      } else {
        block.count[plan.axis_count - 1 - i] = plan.axes[axis].size;
        block.stride[plan.axis_count - 1 - i] = strides[axis];
      }
    }
    return block;
  }

  uint64_t runs() const { return count[0] * count[1]; }
  Address at(uint64_t position) const { return first + position * step; }

  /// From such a block to where its runs lie without gaps.
  DmaCommand packing(Address from, Address to, uint64_t width) const {
    return {from, to, width, {count[0], count[1], 1}, {stride[0], stride[1]}, {width, width * count[0]}};
  }

  /// From one such block to another.
  DmaCommand moving(Address from, Address to, uint64_t width) const {
    return {from, to, width, {count[0], count[1], 1}, {stride[0], stride[1]}, {stride[0], stride[1]}};
  }
};

/// This member's number in its group.
inline uint64_t own_member(const CollectiveArguments& plan) {
  return plan.axes[0].position +
         plan.axes[0].size * (plan.axes[1].position + plan.axes[1].size * plan.axes[2].position);
}

}  // namespace systole::hal
