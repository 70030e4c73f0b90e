#include <algorithm>
#include <numeric>
#include <systole/compiler/tpu/maps.hpp>
#include <systole/compiler/tpu/matrices.hpp>
#include <systole/compiler/tpu/staging.hpp>
#include <systole/hal/kernels/matmul_arguments.hpp>

namespace systole::compiler::tpu {

Matrices matrices_of(Emitter& emitter, const Place& place, const Shape& shape, MatrixAxes axes, DataType type,
                     bool may_transpose) {
  Place source = fetched(emitter, place, shape);
  Shape size = shape;
  const Axes order = source.order(shape);
  const bool transposed = may_transpose && !order.empty() && order.back() >= axes.first && order.back() < axes.split;
  if (transposed) {
    const Axes turned = end_to_end(axes_between(0, axes.first), axes_between(axes.split, shape.size()),
                                   axes_between(axes.first, axes.split));
    source = source.along(turned);
    size = picked(shape, turned);
    axes.split = axes.first + shape.size() - axes.split;
  }
  if (auto blocks = source.type == type ? blocks_of(source, size, axes.first, axes.split) : std::nullopt) {
    return {std::move(*blocks), transposed};
  }
  Shape distinct = size;
  std::copy_n(source.extent(size).begin(), axes.first, distinct.begin());
  const Place tile = emitter.tile(type, distinct);
  Formula formula = Formula::of(source);
  if (source.type != type) {
    formula.apply(ScalarOp::kConvert, type, {0});
  }
  run_map(emitter, {distinct, 0, std::move(formula), tile});
  return {*blocks_of(tile, size, axes.first, axes.split), transposed};
}

MxuSplit split_among_mxus(const TensorCoreConfig& core, const ProductShape& shape, DataType type, std::uint64_t count) {
  const ArrayConfig& array = core.mxu.array;
  const auto granules = hal::Granules::of(array.rows, array.cols, static_cast<std::uint64_t>(array.dataflow));
  const std::uint64_t mxus = core.mxu_count;
  const auto split = [&](std::uint64_t down, std::uint64_t across) {
    const ProductShape part{hal::share_of(shape.m, down, granules.m), hal::share_of(shape.n, across, granules.n),
                            shape.k};
    const std::uint64_t commands = count * ceil_div(shape.m, part.m) * ceil_div(shape.n, part.n);
    return MxuSplit{part, commands, real(ceil_div(commands, mxus)) * estimate_product(core.mxu, part, type).cycles};
  };
  MxuSplit best = split(1, 1);
  const std::uint64_t parts = mxus / std::gcd(mxus, count);
  for (std::uint64_t down = 1; down <= parts; ++down) {
    if (const MxuSplit other = parts % down == 0 ? split(down, parts / down) : best; other.cycles < best.cycles) {
      best = other;
    }
  }
  return best;
}

MxuTeam::MxuTeam(Emitter& emitter, const ProductShape& shape, DataType type, std::uint64_t count)
    : emitter_(emitter),
      split_(split_among_mxus(emitter.core(), shape, type, count)),
      first_(emitter.next_mxus(split_.commands)) {}

void MxuTeam::multiply(const Matrices& a, const Matrices& b, std::span<const Block> c,
                       std::span<const Block> addends) const {
  unsigned turn = first_;
  for (std::size_t i = 0; i < c.size(); ++i) {
    const std::uint64_t k = a.blocks[i].cols;
    for (std::uint64_t row = 0; row < c[i].rows; row += split_.part.m) {
      for (std::uint64_t col = 0; col < c[i].cols; col += split_.part.n) {
        const std::uint64_t m = std::min(split_.part.m, c[i].rows - row);
        const std::uint64_t n = std::min(split_.part.n, c[i].cols - col);
        const Block addend = addends.empty() ? Block{} : addends[i].part(row, col, m, n);
        emitter_.multiply(turn++ % emitter_.core().mxu_count, a.blocks[i].part(row, 0, m, k),
                          b.transposed ? b.blocks[i].part(col, 0, n, k) : b.blocks[i].part(0, col, k, n), b.transposed,
                          c[i].part(row, col, m, n), addends.empty() ? nullptr : &addend);
      }
    }
  }
}

}  // namespace systole::compiler::tpu
