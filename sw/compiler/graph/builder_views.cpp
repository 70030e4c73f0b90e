// Operations that only move elements.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <systole/common/errors.hpp>
#include <systole/compiler/graph/access.hpp>
#include <systole/compiler/graph/builder.hpp>
#include <systole/numerics/convert.hpp>

namespace systole::compiler {
namespace {

constexpr std::int64_t as_signed(std::uint64_t size) { return static_cast<std::int64_t>(size); }

/// Also gives axes of size 1 the step 0, so that equal views look alike.
void require_inside(const Shape& shape, Strides& strides, const Shape& whole) {
  require(strides.steps.size() == shape.size(), "a view", "it needs a step for each axis");
  if (element_count(shape) == 0) {
    return;
  }
  auto least = static_cast<double>(strides.offset);
  double most = least;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::int64_t& step = strides.steps[axis];
    step = shape[axis] == 1 ? 0 : step;
    (step < 0 ? least : most) += static_cast<double>(step) * static_cast<double>(shape[axis] - 1);
  }
  if (least < 0 || most >= static_cast<double>(element_count(whole))) {
    throw InputError(fmt::format("a part of shape {} reaches outside {}", to_text(shape), to_text(whole)));
  }
}

void require_distinct_axes(std::string_view who, Axes axes, std::size_t rank) {
  std::ranges::sort(axes);
  require(std::ranges::adjacent_find(axes) == axes.end() && (axes.empty() || axes.back() < rank), who,
          fmt::format("its axes must differ, and be less than {}", rank));
}

}  // namespace

Value Builder::view(Value x, const Shape& shape, Strides strides) {
  require_inside(shape, strides, graph_[x].shape);
  Node node{.kind = NodeKind::kView, .type = type(x), .shape = shape, .operands = {x}, .strides = std::move(strides)};
  if (element_count(shape) == 0) {
    return undefined(node.type, shape);
  }
  if (const Node& inner = graph_[x]; inner.kind == NodeKind::kView) {
    if (auto joined = compose(shape, node.strides, inner.shape, inner.strides).strides) {
      if (is_fixed_view(inner)) {
        return view(inner.operands[0], shape, std::move(*joined));
      }
      node.operands = inner.operands;
      node.unit = inner.unit;
      node.strides = std::move(*joined);
      return share(std::move(node));
    }
  }
  const Node& source = graph_[x];
  if (std::ranges::count(node.strides.steps, 0) == std::ssize(shape)) {
    if (source.kind == NodeKind::kIota) {
      return splat(node.type, static_cast<double>(node.strides.offset), shape);
    }
    if (source.kind == NodeKind::kTensor) {
      const std::uint64_t at = static_cast<std::uint64_t>(node.strides.offset) * hal::size_of(node.type);
      return splat(node.type, load_element(node.type, &graph_.tensors[source.index].bytes[at]), shape);
    }
  }
  return shape == source.shape && node.strides.is_dense(shape) ? x : share(std::move(node));
}

Value Builder::reshape(Value x, const Shape& shape) {
  require(element_count(shape) == element_count(graph_[x].shape), "reshape",
          fmt::format("{} cannot become {}", to_text(graph_[x].shape), to_text(shape)));
  return view(x, shape, Strides::dense(shape));
}

Value Builder::transpose(Value x, const Axes& order) {
  const Shape from = shape(x);
  require(order.size() == from.size(), "transpose", "it must list every axis");
  require_distinct_axes("transpose", order, from.size());
  return view(x, picked(from, order), {0, picked(Strides::dense(from).steps, order)});
}

Value Builder::broadcast(Value x, const Shape& shape, const Axes& axes) {
  const Shape from = graph_[x].shape;
  require(axes.size() == from.size(), "broadcast", "it must place every axis");
  require_distinct_axes("broadcast", axes, shape.size());
  const Strides dense = Strides::dense(from);
  Strides strides{0, std::vector<std::int64_t>(shape.size())};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (from[i] != 1 && from[i] != shape[axes[i]]) {
      throw InputError(fmt::format("broadcast: {} cannot become {}", to_text(from), to_text(shape)));
    }
    strides.steps[axes[i]] = from[i] == 1 ? 0 : dense.steps[i];
  }
  return view(x, shape, std::move(strides));
}

Value Builder::slice(Value x, const Shape& starts, const Shape& sizes, const Shape& steps) {
  const Shape from = shape(x);
  require(starts.size() == from.size() && sizes.size() == from.size() && (steps.empty() || steps.size() == from.size()),
          "slice", "it needs bounds for every axis");
  Strides strides = Strides::dense(from);
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    const std::uint64_t step = steps.empty() || sizes[axis] <= 1 ? 1 : steps[axis];
    if (sizes[axis] > 0 &&
        (step == 0 || starts[axis] >= from[axis] || (from[axis] - 1 - starts[axis]) / step < sizes[axis] - 1)) {
      throw InputError(fmt::format("slice: axis {} reaches outside {}", axis, to_text(from)));
    }
    strides.offset += sizes[axis] > 0 ? as_signed(starts[axis]) * strides.steps[axis] : 0;
    strides.steps[axis] *= as_signed(step);
  }
  return view(x, sizes, std::move(strides));
}

Value Builder::reverse(Value x, const Axes& axes) {
  const Shape from = shape(x);
  require_distinct_axes("reverse", axes, from.size());
  Strides strides = Strides::dense(from);
  for (const std::size_t axis : axes) {
    strides.offset += (as_signed(from[axis]) - 1) * strides.steps[axis];
    strides.steps[axis] *= -1;
  }
  return view(x, from, std::move(strides));
}

Value Builder::update(Value x, Value patch, Strides strides, std::optional<Value> shift, std::int64_t unit) {
  require(type(x) == type(patch), "an update", "its operands' types differ");
  require_inside(shape(patch), strides, shape(x));
  if (element_count(shape(patch)) == 0) {
    return x;
  }
  if (shape(patch) == shape(x) && strides.is_dense(shape(x))) {
    return patch;
  }
  return share({.kind = NodeKind::kUpdate,
                .type = type(x),
                .shape = shape(x),
                .operands = shift ? Values{x, patch, *shift} : Values{x, patch},
                .strides = std::move(strides),
                .unit = unit});
}

Value Builder::concatenate(const Values& parts, std::size_t axis) {
  require(!parts.empty() && axis < shape(parts[0]).size(), "concatenate", "it needs operands that have its axis");
  Shape size = shape(parts[0]);
  size[axis] = 0;
  for (const Value part : parts) {
    Shape own = shape(part);
    require(own.size() == size.size(), "concatenate", "its operands' ranks differ");
    own[axis] = size[axis] += own[axis];
    require(own == size, "concatenate", "its operands differ along another axis");
  }
  Value whole = undefined(type(parts[0]), size);
  Strides place = Strides::dense(size);
  for (const Value part : parts) {
    whole = update(whole, part, place);
    place.offset += as_signed(shape(part)[axis]) * place.steps[axis];
  }
  return whole;
}

Value Builder::pad(Value x, Value scalar, std::span<const Padding> padding) {
  constexpr std::int64_t kLargest = 1LL << 31U;
  const Shape from = shape(x);
  require(padding.size() == from.size() && shape(scalar).empty(), "pad", "it needs a scalar, and every axis's padding");
  Shape size;
  Shape first;
  Shape kept;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    const auto& [low, high, interior] = padding[axis];
    require(std::min(low, high) > -kLargest && std::max(low, high) < kLargest && interior < kLargest &&
                (interior == 0 || from[axis] < kLargest),
            "pad", "its padding must be less than 2^31");
    const std::int64_t pitch = as_signed(interior) + 1;
    const std::int64_t length = as_signed(from[axis]);
    const std::int64_t padded = low + high + std::max<std::int64_t>((length - 1) * pitch + 1, 0);
    require(padded >= 0, "pad", "it cuts more than there is");
    const auto cut = [pitch](std::int64_t edge) { return edge < 0 ? (pitch - 1 - edge) / pitch : 0; };
    size.push_back(static_cast<std::uint64_t>(padded));
    first.push_back(static_cast<std::uint64_t>(cut(low)));
    kept.push_back(static_cast<std::uint64_t>(std::max<std::int64_t>(length - cut(low) - cut(high), 0)));
  }
  const Value background = broadcast(scalar, size, {});
  Strides place = Strides::dense(size);
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    const std::int64_t pitch = as_signed(padding[axis].interior) + 1;
    place.offset += (padding[axis].low + as_signed(first[axis]) * pitch) * place.steps[axis];
    place.steps[axis] *= pitch;
  }
  return update(background, slice(x, first, kept), std::move(place));
}

std::pair<std::optional<Value>, std::int64_t> Builder::shift_of(const Shape& whole, const Shape& part,
                                                                const Values& starts, Strides& strides) {
  require(starts.size() == whole.size() && part.size() == whole.size(), "a dynamic slice",
          "it needs every axis's start");
  std::vector<std::pair<Value, std::int64_t>> terms;
  std::int64_t unit = 0;
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    const DataType own = type(starts[axis]);
    require(part[axis] <= whole[axis], "a dynamic slice", "it is larger than the whole");
    require(!hal::is_float(own) && shape(starts[axis]).empty(), "a dynamic slice",
            "its starts must be integer scalars");
    const auto last = static_cast<double>(whole[axis] - part[axis]);
    if (const auto start = last == 0 ? 0.0 : known(starts[axis])) {
      strides.offset += static_cast<std::int64_t>(std::clamp(*start, 0.0, last)) * strides.steps[axis];
      continue;
    }
    const DataType wide = own == DataType::kU32 ? own : DataType::kI32;
    const Value converted = convert(starts[axis], wide);
    const Value above = map(ScalarOp::kMax, {converted, splat(wide, 0)});
    terms.emplace_back(convert(map(ScalarOp::kMin, {above, splat(wide, last)}), DataType::kI32), strides.steps[axis]);
    unit = std::gcd(unit, strides.steps[axis]);
  }
  if (unit == 0) {
    return {std::nullopt, 1};
  }
  require(as_signed(element_count(whole)) / unit <= INT32_MAX, "a dynamic slice", "it has more than 2^31 places");
  Value shift = splat(DataType::kI32, 0);
  for (const auto& [start, step] : terms) {
    const std::int64_t units = step / unit;
    shift =
        map(ScalarOp::kAdd, {shift, map(ScalarOp::kMul, {start, splat(DataType::kI32, static_cast<double>(units))})});
  }
  return {shift, unit};
}

Value Builder::dynamic_slice(Value x, const Values& starts, const Shape& sizes) {
  Strides strides = Strides::dense(shape(x));
  const auto [shift, unit] = shift_of(shape(x), sizes, starts, strides);
  if (!shift || known_bits(x)) {
    return view(x, sizes, std::move(strides));
  }
  return share({.kind = NodeKind::kView,
                .type = type(x),
                .shape = sizes,
                .operands = {x, *shift},
                .strides = std::move(strides),
                .unit = unit});
}

Value Builder::dynamic_update(Value x, Value patch, const Values& starts) {
  Strides strides = Strides::dense(shape(x));
  const auto [shift, unit] = shift_of(shape(x), shape(patch), starts, strides);
  return update(x, patch, std::move(strides), shift, unit);
}

Value Builder::gather(Value x, Value shifts, std::int64_t unit, const Shape& shape, Strides strides) {
  Shape size = graph_[shifts].shape;
  require(type(shifts) == DataType::kI32 && size.size() == 1, "gather", "its shifts must be a list of i32");
  size.insert(size.end(), shape.begin(), shape.end());
  if (element_count(size) > 0) {
    require_inside(shape, strides, graph_[x].shape);
  }
  return share({.kind = NodeKind::kGather,
                .type = type(x),
                .shape = size,
                .operands = {x, shifts},
                .strides = std::move(strides),
                .unit = unit});
}

Value Builder::scatter(Value x, Value patches, Value shifts, std::int64_t unit, Strides strides,
                       std::optional<ScalarOp> op) {
  const Shape size = shape(patches);
  require(type(shifts) == DataType::kI32 && !size.empty() && shape(shifts) == Shape{size[0]}, "scatter",
          "it needs an i32 shift for each patch");
  require(type(patches) == type(x), "scatter", "its operands' types differ");
  if (element_count(size) == 0 || element_count(shape(x)) == 0) {
    return x;
  }
  require_inside({size.begin() + 1, size.end()}, strides, shape(x));
  if (op && type(x) == DataType::kBool && !(*op >= ScalarOp::kAnd)) {
    op = *op == ScalarOp::kAdd || *op == ScalarOp::kMax ? ScalarOp::kOr : ScalarOp::kAnd;
  }
  return share({.kind = NodeKind::kScatter,
                .type = type(x),
                .shape = shape(x),
                .operands = {x, patches, shifts},
                .op = op.value_or(ScalarOp::kConvert),
                .combines = op.has_value(),
                .strides = std::move(strides),
                .unit = unit});
}

}  // namespace systole::compiler
