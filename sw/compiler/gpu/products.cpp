// Chooses between the shipped matmul kernels and a generated one.
#include <fmt/core.h>

#include <algorithm>
#include <systole/compiler/gpu/code/expression_code.hpp>
#include <systole/compiler/gpu/product_kernel.hpp>
#include <systole/compiler/graph/access.hpp>
#include <systole/host/matmul/gpu_matmul_call.hpp>

namespace systole::compiler::cuda {
namespace {

/// `view` is over one batch and then two groups of axes. The matrix's rows go along the first group, or with `turned`
/// along the second.
std::optional<GpuMatrix> as_matrix(const Launches& launches, const View& view, const Shape& batch, const Shape& first,
                                   const Shape& second, bool turned) {
  Shape shape = end_to_end(batch, first, second);
  std::array groups{batch.size(), first.size(), second.size()};
  Strides strides = view.strides;
  coalesce(shape, groups, std::array{&strides});
  if (shape.size() != 3 || shape[0] != 1 || !launches.is_aligned(view)) {
    return std::nullopt;
  }
  const std::size_t down = turned ? 2 : 1;
  const std::size_t along = turned ? 1 : 2;
  const std::uint64_t granule = kWidestAccess / hal::size_of(launches.type_of(view));
  const std::uint64_t pitch = shape[down] == 1 ? shape[along] : static_cast<std::uint64_t>(strides.steps[down]);
  if (strides.steps[along] != 1 || shape[along] % granule != 0 || pitch % granule != 0 || pitch < shape[along] ||
      strides.steps[down] < 0) {
    return std::nullopt;
  }
  return GpuMatrix{launches.start_of(view), launches.type_of(view), shape[down], shape[along], pitch};
}

bool only_rounds(const Expression& epilogue) {
  const Instruction& last = epilogue.code.back();
  return epilogue.code.front().kind == Instruction::Kind::kProduct &&
         (epilogue.is_plain() || (epilogue.code.size() == 2 && last.kind == Instruction::Kind::kApply &&
                                  last.op == ScalarOp::kConvert && hal::is_float(last.type)));
}

struct ShippedProduct {
  GpuProduct product;
  RatedTiling rated;
  bool transposed;
  GpuMatrix a;
  GpuMatrix b;
  std::optional<GpuMatrix> c;  ///< If the kernel can store the result itself.
};

std::optional<ShippedProduct> shipped_product(const Launches& launches, const ProductStep& step) {
  constexpr std::uint64_t kLongestSide = 1U << 30U;
  const ProductShape shape{element_count(step.m), element_count(step.n), element_count(step.k)};
  const Rung rung = fastest_rung(launches.gpu(), step.type);
  GpuProduct product = gpu_product(launches.gpu(), rung, shape, step.type, launches.type_of(step.out));
  const auto a = as_matrix(launches, step.a, step.batch, step.m, step.k, false);
  const auto turned = as_matrix(launches, step.b, step.batch, step.k, step.n, true);
  const auto b =
      turned || hal::size_of(step.type) == 1 ? turned : as_matrix(launches, step.b, step.batch, step.k, step.n, false);
  if (rung < Rung::kRegisters || !a || !b || a->type != product.type || b->type != product.type ||
      std::max({shape.m, shape.n, shape.k}) > kLongestSide) {
    return std::nullopt;
  }
  const auto c = product.stores_c && only_rounds(step.epilogue)
                     ? as_matrix(launches, step.out, step.batch, step.m, step.n, false)
                     : std::nullopt;
  product.stores_c = c.has_value();
  const RatedTiling rated = best_tiling(launches.gpu(), product, tiles_on(launches.gpu(), rung, product.type));
  return ShippedProduct{product, rated, turned.has_value(), *a, *b, c};
}

/// Where a kernel leaves the sums of the parts of k, in rows of `pitch`. It is over the axes of the step's result.
View sums_of(Launches& launches, const ProductStep& step, std::uint64_t parts, std::uint64_t pitch) {
  const Shape rows = end_to_end(step.batch, step.m);
  View sums = launches.scratch(hal::sum_type(step.type), {parts, element_count(rows), pitch});
  sums.strides = Strides::dense(rows);
  std::ranges::for_each(sums.strides.steps, [&](std::int64_t& one) { one *= static_cast<std::int64_t>(pitch); });
  std::ranges::copy(Strides::dense(step.n).steps, std::back_inserter(sums.strides.steps));
  return sums;
}

/// Adds the parts in order, and applies the epilogue.
void add_finish(Launches& launches, const ProductStep& step, const View& sums, std::uint64_t parts) {
  const DataType type = launches.type_of(sums);
  const std::uint64_t each = launches.buffers()[sums.buffer].elements / parts;
  Expression finish = substituted(step.epilogue, [&](Expression& expression, std::uint32_t) {
    std::uint32_t total = append_load(expression, type, sums);
    for (std::uint64_t part = 1; part < parts; ++part) {
      const View next{sums.buffer, {static_cast<std::int64_t>(part * each), sums.strides.steps}};
      total = append(expression,
                     {Instruction::Kind::kApply, type, ScalarOp::kAdd, {total, append_load(expression, type, next)}});
    }
  });
  add_elementwise(launches, end_to_end(step.batch, step.m, step.n), std::move(finish), step.out);
}

void add_shipped(Launches& launches, const ProductStep& step, const ShippedProduct& shipped) {
  const GpuTiling& tiling = shipped.rated.tiling;
  const ProductShape& shape = shipped.product.shape;
  const auto add = [&](const GpuMatrix& result) {
    launches.add(gpu_product_call(shipped.product, tiling, shipped.transposed, shipped.a, shipped.b, result),
                 fmt::format("the shipped {} kernel, tiles of m {}, n {}, k {}", systole::name_of(shipped.product.rung),
                             tiling.tile.rows, tiling.tile.columns, tiling.steps * tiling.tile.step));
  };
  if (shipped.c && tiling.parts == 1) {
    add(*shipped.c);
    return;
  }
  const std::uint64_t pitch = round_up(shape.n, kSumsAlignment);
  const View sums = sums_of(launches, step, tiling.parts, pitch);
  add({launches.start_of(sums), launches.type_of(sums), tiling.parts * shape.m, pitch, pitch});
  add_finish(launches, step, sums, tiling.parts);
}

void add_generated(Launches& launches, const ProductStep& step, const ProductTiling& tiling) {
  if (tiling.parts == 1) {
    launches.add(product_kernel(launches.buffers(), step, tiling), tiling.text());
    return;
  }
  ProductStep first = step;
  first.epilogue = {.code = {{.kind = Instruction::Kind::kProduct, .type = hal::sum_type(step.type)}}};
  first.out = sums_of(launches, step, tiling.parts, element_count(step.n));
  launches.add(product_kernel(launches.buffers(), first, tiling), tiling.text());
  add_finish(launches, step, first.out, tiling.parts);
}

}  // namespace

void add_kernels(Launches& launches, const ProductStep& product) {
  // A generated kernel has neither the TMA nor warps that only fetch.
  constexpr double kHandicap = 1.15;
  const std::optional<ShippedProduct> shipped = shipped_product(launches, product);
  if (shipped && shipped->c) {
    add_shipped(launches, product, *shipped);
    return;
  }
  const ProductTiling tiling = tile_product(launches, product);
  if (shipped && shipped->rated.cycles < kHandicap * tiling.cycles) {
    add_shipped(launches, product, *shipped);
  } else {
    add_generated(launches, product, tiling);
  }
}

}  // namespace systole::compiler::cuda
