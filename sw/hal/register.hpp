#pragma once

#include <stdint.h>

namespace systole::hal {

using Address = uint64_t;

enum class Access : uint8_t { kRead, kWrite, kReadWrite };

/// One 64-bit register, or `count` of them in a row. Drivers, decoders and the manual all read this one declaration.
struct Register {
  const char* name;
  uint32_t offset;
  Access access;
  const char* about;
  uint32_t count = 1;

  constexpr Address at(Address unit, uint64_t index = 0) const { return unit + offset + 8 * index; }
};

/// Registers of every unit that works by itself: MXUs, DMA engines and the scalar core.
namespace unit {

inline constexpr uint64_t kIdle = 1;   ///< Nothing queued or running.
inline constexpr uint64_t kRoom = 2;   ///< The queue can take a command.
inline constexpr uint64_t kFault = 4;  ///< Stopped until reset.

inline constexpr Register kStatus{"status", 0x000, Access::kRead, "Bit 0 idle, bit 1 room in the queue, bit 2 fault."};
inline constexpr Register kIrqEnable{"irq_enable", 0x008, Access::kReadWrite,
                                     "The interrupt is high while any of these bits is set in `status`."};
inline constexpr Register kCycles{"cycles", 0x800, Access::kRead,
                                  "Cycles spent in each state so far, in the order of the unit's states.", 16};
inline constexpr Register kCounters{"counters", 0x880, Access::kRead, "The unit's counters, in order.", 16};

}  // namespace unit
}  // namespace systole::hal
