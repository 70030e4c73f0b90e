#include <systole/hal/kernel.hpp>

using namespace systole::hal;

// Operands: the sums, the bias, the result.
constexpr auto kBiasRelu = vpu::compile([](vpu::Builder& p) {
  p.columns(0, [&] {
    const vpu::Float sum = p.load(0);
    p.store(2, max(sum + p.load(1), 0.0F));
  });
});

void fused(Array x, Array w, Array bias, Array y, uint32_t block) {
  Core core;
  const unsigned bias_relu = core.load(kBiasRelu);

  Input x_blocks(core, x, {block, block}, [](const Step& s) { return BlockIndex{s[0], s[2]}; });
  Input w_blocks(core, w, {block, block}, [](const Step& s) { return BlockIndex{s[2], s[1]}; });
  Input bias_blocks(core, bias, {1, block}, [](const Step& s) { return BlockIndex{0, s[1]}; });
  Output y_blocks(core, y, {block, block}, [](const Step& s) { return BlockIndex{s[0], s[1]}; });
  Scratch<2> sums(core, block, block, DataType::kF32);

  const auto body = [&](const Step& step, const Tile& xs, const Tile& ws, const Tile& biases, const Tile& ys) {
    const Tile sum = (step.first(2) ? sums.next() : sums.tile()).like(ys);
    core.matmul(sum, xs, ws, {.accumulate = !step.first(2)});
    if (step.last(2)) {
      core.vector(bias_relu, {sum, biases}, {ys});
    }
  };

  const Grid grid(blocks_in(y.rows, block), blocks_in(y.cols, block), blocks_in(x.cols, block));
  pipeline(core, grid.shared(2), body, x_blocks, w_blocks, bias_blocks, y_blocks);
}

SYSTOLE_KERNEL(fused);
