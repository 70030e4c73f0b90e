// y = exp(x - max) / sum, row by row. In two passes, the first keeps a running maximum and sum for each row.
#include <systole/hal/kernels/vector_programs.hpp>

#include "row_stream.hpp"

using namespace systole::hal;

int kernel_main() {
  const auto plan = arguments<RowArguments>();
  Core core;
  RowStream stream(core, plan);
  const unsigned whole = core.load(vpu::programs::kSoftmax);
  const unsigned first = core.load(vpu::programs::kSoftmaxStatistics<true>);
  const unsigned later = core.load(vpu::programs::kSoftmaxStatistics<false>);
  const unsigned output = core.load(vpu::programs::kSoftmaxOutput);
  const auto top = [&](const RowBlock& block) { return stream.statistic(0, block); };
  const auto total = [&](const RowBlock& block) { return stream.statistic(1, block); };

  const auto gather = [&](const RowBlock& block) {
    core.vector(block.cols.start == 0 ? first : later, {block.x}, {top(block), total(block)});
  };
  const auto produce = [&](const RowBlock& block, const Tile& y) {
    if (block.pass == Pass::kOnly) {
      core.vector(whole, {block.x}, {y});
    } else {
      core.vector(output, {block.x, top(block), total(block)}, {y});
    }
  };
  stream.run(gather, produce);
  return 0;
}
