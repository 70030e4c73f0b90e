// y = exp(x - max) / sum, row by row. In two passes, the first keeps a running maximum and sum for each row.
#include <systole/hal/kernels/vector_programs.hpp>

#include "row_stream.hpp"

using namespace systole::hal;

int kernel_main() {
  const auto plan = arguments<RowArguments>();
  RowStream stream(plan);
  vpu_at().load(kWholeRows, vpu::programs::kSoftmax);
  vpu_at().load(kFirstStatistics, vpu::programs::kSoftmaxStatistics<true>);
  vpu_at().load(kLaterStatistics, vpu::programs::kSoftmaxStatistics<false>);
  vpu_at().load(kRowOutput, vpu::programs::kSoftmaxOutput);
  const auto x = [&](const RowBlock& block) { return stream.tile(block.x, block); };
  const auto top = [&](const RowBlock& block) { return stream.statistic(0, block); };
  const auto total = [&](const RowBlock& block) { return stream.statistic(1, block); };

  const auto gather = [&](const RowBlock& block) {
    stream.compute(block, {.operands = {x(block), top(block), total(block)}});
  };
  const auto produce = [&](const RowBlock& block, const VpuOperand& y) {
    if (block.pass == Pass::kOnly) {
      stream.compute(block, {.operands = {x(block), y}});
    } else {
      stream.compute(block, {.operands = {x(block), top(block), total(block), y}});
    }
  };
  stream.run(gather, produce);
  return 0;
}
