#pragma once

#include <array>
#include <systole/gpu/sampling/sample.hpp>
#include <vector>

namespace systole::sampling {

/// One amount of each sm::Measure.
using Amounts = std::array<double, sm::kMeasures>;

/// What the first block of a simulated cluster did. Its times count from when it was given to its SM.
struct BlockHistory {
  sm::Tally total{};
  sm::LoopRecord loops{};
  std::uint64_t warm_from = 0;  ///< Before this, the SM's clock had not settled.
};

struct Estimate {
  double more_cycles = 0;
  Amounts ratios{};  ///< Of the whole launch to the sample.
};

/// `histories` are in the order of the sample's clusters.
Estimate extrapolate(const Sample& sample, const std::vector<BlockHistory>& histories);

}  // namespace systole::sampling
