#pragma once

#include <cstdint>
#include <systole/common/units.hpp>

namespace systole::sm {

/// A cycle of an SM's own clock. It is a cycle of the chip's, unless the SM is slowed to save power.
using Tick = std::uint64_t;
inline constexpr Tick kNever = 1ULL << 58U;

/// Converts between the two, at the SM's present speed.
class SmClock {
 public:
  Cycles cycle_of(Tick tick) const {
    if (tick <= tick_) {
      return cycle_;
    }
    return cycle_ + Cycles{stretch_ == kOne ? tick - tick_ : scale_down(tick - tick_, stretch_, kOne)};
  }

  /// The first tick in or after a cycle.
  Tick tick_of(Cycles cycle) const {
    if (cycle <= cycle_) {
      return tick_;
    }
    const std::uint64_t since = (cycle - cycle_).count();
    return tick_ + (stretch_ == kOne ? since : scale_up(since, kOne, stretch_));
  }

  /// From this tick on, each takes `stretch` cycles, at least 1. Earlier ones can no longer be converted.
  void change(Tick tick, double stretch) {
    cycle_ = cycle_of(tick);
    tick_ = tick;
    stretch_ = static_cast<std::uint64_t>(stretch * kOne);
  }

 private:
  static constexpr std::uint64_t kOne = 1U << 12U;

  Tick tick_ = 0;
  Cycles cycle_;
  std::uint64_t stretch_ = kOne;
};

}  // namespace systole::sm
