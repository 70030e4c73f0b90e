#pragma once

#include <cstdint>
#include <string>
#include <systole/common/units.hpp>

namespace systole {

inline constexpr std::uint64_t kInterruptCause = std::uint64_t{1} << 63U;

/// Values of mcause.
enum class TrapCause : std::uint64_t {
  kFetchAccess = 1,
  kIllegalInstruction = 2,
  kBreakpoint = 3,
  kLoadMisaligned = 4,
  kLoadAccess = 5,
  kStoreMisaligned = 6,
  kStoreAccess = 7,
  kEnvironmentCall = 11,
  kStackOverflow = 24,  ///< The first code left for custom use. Always a fault, so no handler sees it.
  kUnknownValue = 25,   ///< A load of bytes that a timing-only run has no values for. Likewise.
  kSoftwareInterrupt = kInterruptCause | 3U,
  kExternalInterrupt = kInterruptCause | 11U,
};

/// Why a load or a store was refused, which mcause does not tell.
enum class Refusal : std::uint8_t { kUnanswered, kReadOnly, kCrossesEdge, kRemoteAtomic };

struct Trap {
  TrapCause cause = TrapCause::kIllegalInstruction;
  Address pc = 0;
  std::uint64_t tval = 0;  ///< The address or the instruction at fault.
  Refusal refusal = Refusal::kUnanswered;
};

/// A trap that the program cannot handle. In a trap loop, it is the one that led to the handler.
struct HartFault : Trap {
  bool trap_loop = false;
  Trap in_handler;  ///< In a trap loop, what the handler's first instruction raised.
};

/// Like "illegal instruction 0x0000ffff". They leave the pc to the caller, who can add its source line.
std::string describe(const Trap& trap);
std::string describe(const HartFault& fault);

}  // namespace systole
