#pragma once

#include <stddef.h>

#include <systole/hal/register.hpp>
#include <systole/hal/semaphore_registers.hpp>

namespace systole::hal {

/// Where in the source a command was issued.
struct Site {
  uint32_t file = 0;  ///< The address of its name in the firmware's image.
  uint32_t line = 0;

  static Site here(const char* file = __builtin_FILE(), uint32_t line = __builtin_LINE()) {
    return {static_cast<uint32_t>(reinterpret_cast<uintptr_t>(file)), line};
  }
};

inline constexpr uint32_t kMostWaits = 4;
inline constexpr uint32_t kMostSignals = 4;

/// What orders a command against those of other units.
struct Sync {
  SemaphoreCount wait[kMostWaits]{};
  SemaphoreCount signal[kMostSignals]{};
};

/// Registers of every unit that takes commands. Write the descriptor, `site`, `wait` and `signal`, then `submit`.
namespace queue {

inline constexpr Register kDepth{"queue_depth", 0x010, Access::kRead, "Commands that the unit can hold."};
inline constexpr Register kPending{"pending", 0x018, Access::kRead, "Commands queued or running."};
inline constexpr Register kCompleted{"completed", 0x020, Access::kRead, "Commands finished since reset."};
inline constexpr Register kSubmit{"submit", 0x028, Access::kWrite,
                                  "Queues the command, then clears `site`, `wait` and `signal`. A fault if the queue "
                                  "is full or the descriptor makes no sense."};
inline constexpr Register kRoom{"room", 0x030, Access::kRead,
                                "1 if the queue has room or the unit has a fault, else 0. Unlike `status`, it tells "
                                "nothing of finished commands, so race detection draws no order from it."};
inline constexpr Register kSite{"site", 0x100, Access::kReadWrite,
                                "Source line [63:32], and the address of the file's name [31:0]."};
inline constexpr Register kWait{"wait", 0x108, Access::kReadWrite,
                                "The command starts once semaphore [15:0] has reached [63:16].", kMostWaits};
inline constexpr Register kSignal{"signal", 0x128, Access::kReadWrite,
                                  "When the command ends, [63:16] is added to semaphore [15:0].", kMostSignals};

inline constexpr uint32_t kDescriptor = 0x200;
inline constexpr uint32_t kDescriptorWords = 32;

/// The register that holds the descriptor's field at `offset`.
constexpr Register field(const char* name, size_t offset, const char* about, uint32_t count = 1) {
  return {name, kDescriptor + static_cast<uint32_t>(offset), Access::kReadWrite, about, count};
}

}  // namespace queue
}  // namespace systole::hal
