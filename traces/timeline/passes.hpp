#pragma once

#include <span>
#include <systole/report/run_record.hpp>
#include <vector>

namespace systole {

struct StepPass : RunRecord::Pass {
  std::size_t step = 0;  ///< Its index.
  unsigned stream = 0;
};

/// Of all a GPU's steps, in the order of their ends.
std::vector<StepPass> passes_by_end(std::span<const RunRecord::Step> steps);

}  // namespace systole
