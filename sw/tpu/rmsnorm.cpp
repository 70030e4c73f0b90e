// y = x / sqrt(mean(x^2) + epsilon) * gain, row by row. In two passes, the first sums each row's squares.
#include <systole/hal/kernels/vector_programs.hpp>

#include "row_stream.hpp"

using namespace systole::hal;

int kernel_main() {
  const auto plan = arguments<RowArguments>();
  Core core;
  RowStream stream(core, plan);
  const unsigned whole = core.load(vpu::programs::kRmsNorm);
  const unsigned first = core.load(vpu::programs::kRmsNormStatistics<true>);
  const unsigned later = core.load(vpu::programs::kRmsNormStatistics<false>);
  const unsigned output = core.load(vpu::programs::kRmsNormOutput);
  const VpuParameters parameters{{1.0F / static_cast<float>(plan.cols), static_cast<float>(kRmsNormEpsilon)}};

  const auto gather = [&](const RowBlock& block) {
    core.vector(block.cols.start == 0 ? first : later, {block.x}, {stream.statistic(0, block)});
  };
  const auto produce = [&](const RowBlock& block, const Tile& y) {
    if (block.pass == Pass::kOnly) {
      core.vector(whole, {block.x, block.gain}, {y, stream.statistic(0, block)}, parameters);
    } else {
      core.vector(output, {block.x, block.gain, stream.statistic(0, block)}, {y}, parameters);
    }
  };
  stream.run(gather, produce);
  return 0;
}
