#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace systole {

/// Who owns one of a unit's cycles. All but the first two are stalls, named by their cause.
enum class State : std::uint8_t {
  kIdle,
  kBusy,
  kSemaphore,  ///< Waiting for a semaphore.
  kMemory,     ///< Waiting for a memory or the bus.
  kHazard,     ///< Waiting for one of its own earlier commands, which touches the same bytes.
  kThrottle,   ///< Resting, to keep to its sustained rate.
  kStartup,    ///< Between taking work and beginning it.
  kQueue,      ///< Waiting for another unit's queue to have room, or to empty.
  kFault,
  kBarrier,     ///< Waiting for other warps.
  kPipeBusy,    ///< Waiting for a pipe to take another instruction, or to finish a matrix product.
  kDependency,  ///< Waiting for the result of arithmetic or of a branch.
  kNoWarp,      ///< Holding a block that has no warp to run, as it starts or ends.
};

inline constexpr std::array<std::string_view, 13> kStateNames{
    "idle",  "busy",  "semaphore", "memory",    "hazard",     "throttle", "startup",
    "queue", "fault", "barrier",   "pipe_busy", "dependency", "no_warp"};

constexpr std::string_view name_of(State state) { return kStateNames[static_cast<std::size_t>(state)]; }

}  // namespace systole
