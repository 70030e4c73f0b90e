// y = x / sqrt(mean(x^2) + epsilon) * gain, row by row. In two passes, the first sums each row's squares.
#include <systole/hal/kernels/vector_programs.hpp>

#include "row_stream.hpp"

using namespace systole::hal;

int kernel_main() {
  const auto plan = arguments<RowArguments>();
  RowStream stream(plan);
  vpu_at().load(kWholeRows, vpu::programs::kRmsNorm);
  vpu_at().load(kFirstStatistics, vpu::programs::kRmsNormStatistics<true>);
  vpu_at().load(kLaterStatistics, vpu::programs::kRmsNormStatistics<false>);
  vpu_at().load(kRowOutput, vpu::programs::kRmsNormOutput);
  const float share = 1.0F / static_cast<float>(plan.cols);

  const auto gather = [&](const RowBlock& block) {
    stream.compute(block, {.operands = {stream.tile(block.x, block), stream.statistic(0, block)}});
  };
  const auto produce = [&](const RowBlock& block, const VpuOperand& y) {
    stream.compute(block, {.operands = {stream.tile(block.x, block), stream.gain(block), y, stream.statistic(0, block)},
                           .parameters = {share, static_cast<float>(kRmsNormEpsilon)}});
  };
  stream.run(gather, produce);
  return 0;
}
