#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace systole::sm {

inline constexpr std::size_t kLoopLevels = 2;

/// The most steps that a marked loop of each level may take.
using LoopLimits = std::array<std::uint32_t, kLoopLevels>;

/// What a block has done so far. Sampling extrapolates each on its own.
enum Measure : std::uint8_t {
  kTime,
  kInstructions,
  kTensorFlops,
  kSectorsRead,
  kSectorsMissed,
  kSectorsWritten,
  kMeasures
};
using Tally = std::array<std::uint64_t, kMeasures>;

/// How a block went through its marked loops, as one of its warps saw it.
struct LoopRecord {
  struct Lap {
    Tally tally;
    std::uint8_t level;
    unsigned neighbours;  ///< Other blocks on its SM.
  };

  std::array<std::uint64_t, kLoopLevels> omitted{};  ///< Steps, each time that the loop runs.
  std::vector<Lap> laps;
  unsigned witness = 0;

  /// The sectors that the pass which has just ended would have missed in L2 with all its steps, if it left any out.
  std::uint64_t omitted_misses(const Tally& now) const {
    const auto start = std::find_if(laps.rbegin(), laps.rend(), [](const Lap& lap) { return lap.level != 0; });
    const auto steps = static_cast<std::uint64_t>(start - laps.rbegin());
    const std::uint64_t missed = now[kSectorsMissed] - (start == laps.rend() ? 0 : start->tally[kSectorsMissed]);
    return steps == 0 || omitted[0] == 0 ? 0 : missed * (steps + omitted[0]) / steps;
  }
};

/// The steps that a loop loses so as to take at most `limit`.
inline std::uint64_t steps_omitted(std::int32_t bound, std::int32_t step, std::uint32_t limit) {
  const std::int64_t steps = step > 0 ? (std::int64_t{bound} + step - 1) / step : 0;
  return steps > limit ? static_cast<std::uint64_t>(steps - limit) : 0;
}

}  // namespace systole::sm
