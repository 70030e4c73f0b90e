// y = x + w. The matrices pass as flat runs of elements, so that narrow ones fill the VPU's lanes too.
#include <systole/hal/kernels/vector_arguments.hpp>
#include <systole/hal/kernels/vector_programs.hpp>
#include <systole/hal/pipeline.hpp>

namespace {

using namespace systole::hal;

/// A stretch of a tile of one row, seen as a matrix.
Tile folded(const Tile& run, uint64_t start, uint64_t rows, uint64_t cols) {
  return {run.buffer, {run.from(0, start).address, cols * size_of(run.type)}, rows, cols, run.type};
}

}  // namespace

int kernel_main() {
  const auto plan = arguments<AddArguments>();
  Core core;
  const unsigned add = is_float(plan.type) ? core.load(vpu::programs::kAdd) : core.load(vpu::programs::kAddIntegers);

  const auto in_order = [](const Step& step) { return BlockIndex{0, step[0]}; };
  Input x_blocks(core, {plan.x, 1, plan.elements, plan.type}, {1, plan.block}, in_order);
  Input w_blocks(core, {plan.w, 1, plan.elements, plan.type}, {1, plan.block}, in_order);
  Output y_blocks(core, {plan.y, 1, plan.elements, plan.type}, {1, plan.block}, in_order);

  const auto body = [&](const Step& /*step*/, const Tile& x, const Tile& w, const Tile& y) {
    // Whole rows, then what is left as a shorter one.
    for (uint64_t start = 0; start < y.cols;) {
      const uint64_t cols = smaller(plan.width, y.cols - start);
      const uint64_t rows = (y.cols - start) / cols;
      core.vector(add, {folded(x, start, rows, cols), folded(w, start, rows, cols)}, {folded(y, start, rows, cols)});
      start += rows * cols;
    }
  };
  pipeline(core, Grid(blocks_in(plan.elements, plan.block)).shared(1), body, x_blocks, w_blocks, y_blocks);
  return 0;
}
