#pragma once

#include <systole/hal/dma_registers.hpp>
#include <systole/hal/mxu_registers.hpp>
#include <systole/hal/queue_registers.hpp>
#include <systole/hal/semaphore_registers.hpp>

namespace systole::hal {

/// The two things a driver may sleep on.
enum class Interrupt : uint8_t { kSemaphores, kUnits };

/// How drivers reach registers: firmware's loads and stores, or whatever an SoC's own CPU has.
template <class T>
concept Bus = requires(T bus, Address address, uint64_t value) {
  value = bus.read(address);
  bus.write(address, value);
  bus.sleep(Interrupt::kUnits);  // Returns when the interrupt is high, or sooner.
};

/// Drives one unit's command queue.
template <Bus B, class Descriptor>
class QueueDriver {
  static constexpr unsigned kWords = sizeof(Descriptor) / 8;
  static_assert(sizeof(Descriptor) % 8 == 0 && kWords <= queue::kDescriptorWords);

 public:
  constexpr QueueDriver(B bus, Address base) : bus_(bus), base_(base) {}

  uint64_t read(const Register& which) { return bus_.read(which.at(base_)); }

  /// Queues a command, first sleeping until there is room for it.
  /// It is inlined and unrolled so that the descriptor goes from the CPU's registers to the unit's, with no copy.
  [[gnu::always_inline]] void submit(const Descriptor& descriptor, const Sync& sync = {}, Site site = Site::here()) {
    write(queue::kSite, uint64_t{site.line} << 32U | site.file);
    const auto words = __builtin_bit_cast(Words, descriptor);
#pragma GCC unroll 64
    for (unsigned i = 0; i < kWords; ++i) {
      bus_.write(base_ + queue::kDescriptor + uint64_t{8} * i, words.at[i]);
    }
    write_used(queue::kWait, sync.wait);
    write_used(queue::kSignal, sync.signal);
    while (read(queue::kRoom) == 0) {
      sleep_for(unit::kRoom);
    }
    write(queue::kSubmit, 1);
  }

  /// Sleeps until every command submitted has finished, or the unit has stopped on a fault.
  [[gnu::always_inline]] void drain() {
    while ((read(unit::kStatus) & (unit::kIdle | unit::kFault)) == 0) {
      sleep_for(unit::kIdle);
    }
  }

 private:
  struct Words {
    uint64_t at[kWords];
  };

  void write(const Register& which, uint64_t value) { bus_.write(which.at(base_), value); }

  [[gnu::always_inline]] void write_used(const Register& which, const SemaphoreCount* values) {
#pragma GCC unroll 8
    for (unsigned i = 0; i < which.count; ++i) {
      if (values[i].count() != 0) {
        bus_.write(which.at(base_, i), values[i].word);
      }
    }
  }

  [[gnu::always_inline]] void sleep_for(uint64_t status) {
    const uint64_t enabled = read(unit::kIrqEnable);
    write(unit::kIrqEnable, status | unit::kFault);
    bus_.sleep(Interrupt::kUnits);
    write(unit::kIrqEnable, enabled);
  }

  B bus_;
  Address base_;
};

template <Bus B>
using MxuDriver = QueueDriver<B, MxuCommand>;

template <Bus B>
using DmaDriver = QueueDriver<B, DmaCommand>;

template <Bus B>
class SemaphoreDriver {
 public:
  constexpr SemaphoreDriver(B bus, Address base) : bus_(bus), base_(base) {}

  void signal(SemaphoreCount amount) { bus_.write(semaphores::kSignal.at(base_), amount.word); }

  /// The goal is watched even if it has been reached, so that race detection knows how much the caller relies on.
  void wait(SemaphoreCount goal) {
    if (goal.count() == 0) {
      return;
    }
    bus_.write(semaphores::kWatch.at(base_), goal.word);
    while (bus_.read(semaphores::kValue.at(base_, goal.semaphore())) < goal.count()) {
      bus_.sleep(Interrupt::kSemaphores);
    }
    bus_.write(semaphores::kWatch.at(base_), 0);
  }

 private:
  B bus_;
  Address base_;
};

/// The descriptor that copies `rows` rows of `width` bytes.
constexpr DmaCommand copy_rows(Matrix from, Matrix to, uint64_t rows, uint64_t width) {
  return {from.address, to.address, width, {rows, 1, 1}, {from.stride, 0, 0}, {to.stride, 0, 0}};
}

}  // namespace systole::hal
