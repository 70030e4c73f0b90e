// Chooses between the shipped attention kernels and a generated one.
#include <fmt/core.h>

#include <numbers>
#include <systole/compiler/gpu/attention_kernel.hpp>
#include <systole/compiler/gpu/code/expression_code.hpp>
#include <systole/host/attention/gpu_attention_steps.hpp>

namespace systole::compiler::cuda {
namespace {

/// The shipped kernels count in 32 bits.
constexpr std::uint64_t kMostCounted = 1U << 30U;

/// With so many rows for each key, a copy of K and V costs little beside the products.
constexpr std::uint64_t kRowsWorthACopy = 1024;

/// Whether a view takes the first corner of a dense tensor, which lies within its buffer.
bool lies_in(const Launches& launches, const View& view, const Shape& shape, const Shape& dense) {
  const Strides expected = Strides::dense(dense);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > dense[axis] || (shape[axis] > 1 && view.strides.steps[axis] != expected.steps[axis])) {
      return false;
    }
  }
  return launches.is_aligned(view) && static_cast<std::uint64_t>(view.strides.offset) + element_count(dense) <=
                                          launches.buffers()[view.buffer].elements;
}

/// As [pages, heads, page_size, dim], if K and V lie so. Without a table, a page is a sequence's room.
std::optional<Shape> cache_shape(const Launches& launches, const AttentionStep& step) {
  Shape shape{step.batch, step.heads, step.form.keys, step.dim};
  Shape dense = shape;
  if (step.page_table) {
    const Shape table{step.batch, ceil_div(step.form.keys, step.form.page_size)};
    if (!lies_in(launches, *step.page_table, table, table)) {
      return std::nullopt;
    }
    shape[2] = step.form.page_size;
    shape[0] = launches.buffers()[step.k.buffer].elements / (step.heads * shape[2] * step.dim);
    dense = shape;
  } else if (step.batch * step.heads > 1) {
    dense[2] = static_cast<std::uint64_t>(step.k.strides.steps[step.heads > 1 ? 1 : 0]) / step.dim;
  }
  const bool suits = shape[0] > 0 && element_count(dense) / step.dim <= kMostCounted &&
                     lies_in(launches, step.k, shape, dense) && lies_in(launches, step.v, shape, dense);
  return suits ? std::optional(dense) : std::nullopt;
}

bool has_shipped_form(const Launches& launches, const AttentionStep& step) {
  const DataType type = launches.type_of(step.q);
  const bool last_sees_last = !step.form.causal || *step.form.causal + step.queries == step.form.keys;
  return step.score.is_plain() && last_sees_last && step.form.scale > 0 && !step.form.window &&
         step.dim == step.value_dim && hal::size_of(type) == 2 && launches.type_of(step.out) == type &&
         element_count({step.batch, step.heads, step.group, step.queries}) <= kMostCounted &&
         element_count({step.batch, step.heads, step.form.keys}) <= kMostCounted;
}

/// Gives the view, or a dense copy of it.
View made_dense(Launches& launches, const View& view, const Shape& shape) {
  if (lies_in(launches, view, shape, shape)) {
    return view;
  }
  View copy = launches.scratch(launches.type_of(view), shape);
  add_copy(launches, shape, view, copy);
  return copy;
}

bool add_shipped_attention(Launches& launches, const AttentionStep& step) {
  const AttentionForm& form = step.form;
  const std::optional<Shape> cache = cache_shape(launches, step);
  if (!has_shipped_form(launches, step) ||
      (!cache && (step.page_table || step.group * step.queries < kRowsWorthACopy))) {
    return false;
  }
  const DataType type = launches.type_of(step.q);
  const AttentionProblem problem{
      .shape = {step.batch, step.heads, step.group, step.queries, form.keys, step.dim, type, form.causal.has_value()},
      .page_size = form.page_size};
  const GpuAttentionPlan plan = plan_gpu_attention(launches.gpu(), problem, "");
  if (plan.unit == GpuAttentionPlan::Unit::kLanes) {
    return false;
  }

  const Shape rows{step.batch, step.heads, step.group, step.queries, step.dim};
  const Shape keys = cache.value_or(Shape{step.batch, step.heads, form.keys, step.dim});
  GpuAttentionTensors tensors{
      .pages = keys[0], .page_size = keys[2], .scale = form.scale * std::numbers::log2e_v<float>};
  const auto pass = [&](const char* name, const View& view) { tensors.starts[name] = launches.start_of(view); };
  pass("q", made_dense(launches, step.q, rows));
  pass("k", cache ? step.k : made_dense(launches, step.k, keys));
  pass("v", cache ? step.v : made_dense(launches, step.v, keys));
  const View result = lies_in(launches, step.out, rows, rows) ? step.out : launches.scratch(type, rows);
  pass("o", result);
  if (step.page_table) {
    pass("page_table", *step.page_table);
  }
  if (plan.splits > 1) {
    pass("partials", launches.scratch(DataType::kF32, {plan.splits, element_count(rows)}));
    pass("statistics", launches.scratch(DataType::kF32, {plan.splits, element_count(rows) / step.dim, 2}));
  }
  for (GpuStep& kernel : gpu_attention_steps(problem, tensors, plan)) {
    auto& call = std::get<KernelCall>(kernel.work);
    const std::string how = fmt::format("the shipped {}, {} blocks", call.entry, call.grid.volume());
    launches.add(std::move(call), how);
  }
  if (result != step.out) {
    add_copy(launches, rows, result, step.out);
  }
  return true;
}

AttentionParts parts_of(Launches& launches, const Shape& rows, std::uint64_t columns, std::uint64_t splits) {
  const auto room = [&](std::uint64_t width) {
    Shape shape = rows;
    shape.insert(shape.end(), {splits, width});
    View view = launches.scratch(DataType::kF32, shape);
    view.strides.steps[rows.size()] = width == 1 ? 0 : 1;
    view.strides.steps.back() = static_cast<std::int64_t>(width);
    return view;
  };
  return {room(columns), room(1), room(1)};
}

/// Each split counts by how far its greatest score is below the greatest of all.
Expression merging(const AttentionParts& parts) {
  Expression merge;
  const auto load = [&](const View& view) { return append_load(merge, DataType::kF32, view); };
  const auto apply = [&](ScalarOp op, std::uint32_t x, std::uint32_t y = 0) {
    return append(merge, {.kind = Instruction::Kind::kApply, .op = op, .operands = {x, y}});
  };
  const auto reduce = [&](ScalarOp op, std::uint32_t x) {
    return append(merge, {.kind = Instruction::Kind::kReduce, .op = op, .operands = {x}});
  };
  const std::uint32_t top = load(parts.tops);
  const std::uint32_t weight = apply(ScalarOp::kExp, apply(ScalarOp::kSub, top, reduce(ScalarOp::kMax, top)));
  const std::uint32_t sum = reduce(ScalarOp::kAdd, apply(ScalarOp::kMul, weight, load(parts.sums)));
  apply(ScalarOp::kDiv, sum, reduce(ScalarOp::kAdd, apply(ScalarOp::kMul, weight, load(parts.totals))));
  return merge;
}

}  // namespace

void add_kernels(Launches& launches, const AttentionStep& attention) {
  if (add_shipped_attention(launches, attention)) {
    return;
  }
  const AttentionTiling tiling = tile_attention(launches, attention);
  if (tiling.splits == 1) {
    launches.add(attention_kernel(launches.buffers(), attention, tiling, std::nullopt), tiling.text());
    return;
  }
  const Shape rows{attention.batch, attention.heads, attention.group, attention.queries};
  const AttentionParts parts = parts_of(launches, rows, attention.value_dim, tiling.splits);
  launches.add(attention_kernel(launches.buffers(), attention, tiling, parts), tiling.text());
  MapStep merge{rows, 1, merging(parts), attention.out};
  merge.shape.insert(merge.shape.end(), {attention.value_dim, tiling.splits});
  merge.out.strides.steps.push_back(0);
  add_reduction(launches, merge);
}

}  // namespace systole::compiler::cuda
