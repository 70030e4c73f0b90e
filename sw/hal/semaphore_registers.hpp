#pragma once

#include <systole/hal/register.hpp>

namespace systole::hal {

/// A semaphore and a number, in one register. Semaphores only count up: a wait lasts until the semaphore has reached
/// the number, and a signal adds it. So the number 0, the default, neither waits nor signals.
struct SemaphoreCount {
  uint64_t word = 0;

  static constexpr SemaphoreCount of(uint64_t semaphore, uint64_t count) {
    // An index too large for its field must stay wrong, not wrap round to another semaphore.
    return {count << 16U | (semaphore < 0xffff ? semaphore : 0xffff)};
  }
  constexpr unsigned semaphore() const { return static_cast<unsigned>(word & 0xffffU); }
  constexpr uint64_t count() const { return word >> 16U; }
};

namespace semaphores {

inline constexpr uint32_t kMost = 4096;

inline constexpr Register kCount{"count", 0x000, Access::kRead, "How many semaphores there are."};
inline constexpr Register kWatch{"watch", 0x008, Access::kReadWrite,
                                 "The interrupt is high once semaphore [15:0] has reached [63:16], if that is not 0."};
inline constexpr Register kSignal{"signal", 0x010, Access::kWrite, "Adds [63:16] to semaphore [15:0]."};
inline constexpr Register kValue{"value", 0x100, Access::kRead, "Each semaphore's value.", kMost};

}  // namespace semaphores
}  // namespace systole::hal
