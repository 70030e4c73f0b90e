#include <algorithm>
#include <systole/timeline/passes.hpp>
#include <tuple>

namespace systole {

std::vector<StepPass> passes_by_end(std::span<const RunRecord::Step> steps) {
  std::vector<StepPass> passes;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (const RunRecord::Pass& pass : steps[i].passes) {
      passes.push_back({pass, i, steps[i].in_stream.value().stream});
    }
  }
  std::ranges::sort(passes, {}, [](const StepPass& pass) { return std::tuple(pass.end, pass.step, pass.start); });
  return passes;
}

}  // namespace systole
