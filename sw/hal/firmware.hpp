#pragma once

#include <systole/hal/control_registers.hpp>
#include <systole/hal/drivers.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/hal/vpu_driver.hpp>

// The HAL as firmware on a TensorCore's own scalar core uses it.
namespace systole::hal {

struct CoreBus {
  static uint64_t read(Address address) { return *word(address); }
  static void write(Address address, uint64_t value) { *word(address) = value; }

  /// Interrupts stay globally off, so the one that is enabled ends the wfi without a trap.
  static void sleep(Interrupt interrupt) {
    const uint64_t line = interrupt == Interrupt::kSemaphores ? 1U << 3U : 1U << 11U;
    asm volatile("csrs mie, %0\n wfi\n csrc mie, %0" : : "r"(line) : "memory");
  }

 private:
  static volatile uint64_t* word(Address address) {
    return reinterpret_cast<volatile uint64_t*>(address);  // NOLINT(performance-no-int-to-ptr): registers are numbers
  }
};

inline uint64_t read_control(const Register& which, uint64_t index = 0) {
  return CoreBus::read(which.at(map::kControl, index));
}

inline MxuDriver<CoreBus> mxu_at(uint64_t index) { return {{}, map::mxu(index)}; }
inline DmaDriver<CoreBus> dma_at(uint64_t index) { return {{}, map::dma(index)}; }
inline VpuDriver<CoreBus> vpu_at() { return {{}, map::kVpu}; }

/// Sleeps until a semaphore has reached its goal.
/// It is inlined, so that a diagnosis names the caller's line.
[[gnu::always_inline, gnu::flatten]] inline void wait(SemaphoreCount goal) {
  SemaphoreDriver<CoreBus>({}, map::kSemaphores).wait(goal);
}

/// What the host put in the `arguments` registers.
template <class T>
T arguments() {
  static_assert(sizeof(T) % 8 == 0 && sizeof(T) / 8 <= control::kArgumentWords);
  uint64_t words[sizeof(T) / 8];
#pragma GCC unroll 64
  for (uint64_t i = 0; i < sizeof(T) / 8; ++i) {
    words[i] = read_control(control::kArguments, i);
  }
  return __builtin_bit_cast(T, words);
}

/// A semaphore, with a count of the signals that commands have been given to send it.
class Semaphore {
 public:
  Semaphore() = default;
  explicit Semaphore(unsigned index) : index_(index), promised_(value(index)) {}

  /// For the `signal` of a command, or of each of several.
  SemaphoreCount signal(uint64_t commands = 1) {
    promised_ += commands;
    return SemaphoreCount::of(index_, 1);
  }

  /// For a `wait`: reached when every command given a signal so far has finished.
  SemaphoreCount all() const { return SemaphoreCount::of(index_, promised_); }

 private:
  static uint64_t value(unsigned index) { return CoreBus::read(semaphores::kValue.at(map::kSemaphores, index)); }

  unsigned index_ = 0;
  uint64_t promised_ = 0;
};

/// Hands out a core's VMEM and semaphores, from the bottom up.
class Allocator {
 public:
  Address vmem(uint64_t bytes) {
    const Address address = next_;
    next_ += map::vmem_aligned(bytes);
    return address;
  }

  Semaphore semaphore() { return Semaphore(semaphores_++); }
  unsigned semaphore_index() { return semaphores_++; }

 private:
  Address next_ = map::kVmem;
  unsigned semaphores_ = 0;
};

}  // namespace systole::hal

/// Every kernel defines this. Any result but 0 fails the run.
int kernel_main();
