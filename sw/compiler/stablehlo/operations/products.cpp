// Matrix products and convolutions.
#include <algorithm>
#include <array>
#include <numeric>
#include <systole/common/errors.hpp>
#include <systole/compiler/stablehlo/operations/rules.hpp>
#include <systole/compiler/stablehlo/operations/windows.hpp>

namespace systole::compiler::stablehlo {
namespace {

/// Of two values of one type. It gives f32 or i32, and that share of its flops counts.
using Bilinear = std::function<Value(Value, Value, double)>;

Element common_element(Element a, Element b, Element result) {
  if (a.is_float() || b.is_float()) {
    const bool bytes = a.bits <= 8 && b.bits <= 8;
    return a == b        ? a
           : bytes       ? Element::of(DataType::kBf16)
           : a.bits <= 8 ? b
           : b.bits <= 8 ? a
                         : Element::of(DataType::kF32);
  }
  if (result.is_long() || (result.is_float() && std::max(a.bits, b.bits) > 8)) {
    return result;
  }
  const auto fits_i8 = [](Element x) { return x.bits < 8 || x.type == DataType::kI8; };
  return Element::of(fits_i8(a) && fits_i8(b) ? DataType::kI8 : DataType::kI32);
}

/// What f32 operands are rounded to. Only an algorithm of one pass in a narrower type asks for that.
Element precision_of(const Call& call, Element own) {
  const Attribute* type = call.attributes.find("lhs_precision_type");
  if (type != nullptr && (type->text == "bf16" || type->text == "f16") &&
      call.attributes.at("num_primitive_operations").size() == 1) {
    return Element::of(type->text == "bf16" ? DataType::kBf16 : DataType::kF16);
  }
  if (!call.attributes.mentions("HIGHEST")) {
    call.lowering.notes.insert(
        "products of f32 keep all their bits, where XLA would by default round to bf16 or tf32 and be faster");
  }
  return own;
}

/// Byte by byte, so that no sum overflows a lane.
Array long_product(Builder& builder, const Array& a, const Array& b, const Bilinear& product) {
  const auto byte_of = [&](const Array& x, int index) {
    return emitted(builder, Lanes(builder, index < 4 ? x.low : *x.high) >> (index % 4 * 8) & 0xff,
                   builder.shape(x.low));
  };
  Number sum = Number::constant(a.element, 0);
  Shape shape;
  for (int i = 0; i < 8; ++i) {
    for (int j = 0; i + j < 8; ++j) {
      const Value left = byte_of(a, i);
      const Value part = product(left, byte_of(b, j), i + j == 0 ? 1 : 0);
      const Number wide = converted(Number::of(Lanes(builder, part).to(DataType::kU32)), a.element);
      sum = compute(ScalarOp::kAdd, sum, compute(ScalarOp::kShl, wide, Number::constant(a.element, 8 * (i + j))));
      shape = builder.shape(part);
    }
  }
  return emitted(builder, sum, shape);
}

/// `depth` is the number of products in each sum.
Arrays multiplied(const Call& call, std::uint64_t depth, const Bilinear& product) {
  Builder& builder = call.builder;
  call.lowering.name_apart();
  Element common = common_element(call.operands[0].element, call.operands[1].element, call.element);
  common = common.type == DataType::kF32 ? precision_of(call, common) : common;
  const Array a = converted(builder, call.operands[0], common);
  const Array b = converted(builder, call.operands[1], common);
  if (common.is_long()) {
    require(depth <= 65536, "a product of 64-bit integers", "it may sum at most 65536 terms");
    return {converted(builder, long_product(builder, a, b, product), call.element)};
  }
  return {converted(builder, array_of(builder, product(a.low, b.low, 1)), call.element)};
}

Arrays multiplied_along(const Call& call, const Builder::DotAxes& axes) {
  const Shape a = call.shape_of(0);
  return multiplied(call, element_count(picked(a, checked_axes(axes.a_summed, a.size()))),
                    [&](Value x, Value y, double counted) { return call.builder.dot(x, y, axes, counted); });
}

Arrays lower_dot_general(const Call& call) {
  const auto axes = [&](std::string_view key, std::string_view pretty, std::size_t side) {
    const Attribute* pair = call.attributes.find(pretty);
    require(pair == nullptr || pair->items.size() == 2, pretty, "it must be like [1] x [0]");
    return pair != nullptr ? pair->items[side].sizes() : call.attributes.sizes_or({}, key);
  };
  return multiplied_along(
      call, {axes("lhs_batching_dimensions", "batching_dims", 0), axes("rhs_batching_dimensions", "batching_dims", 1),
             axes("lhs_contracting_dimensions", "contracting_dims", 0),
             axes("rhs_contracting_dimensions", "contracting_dims", 1)});
}

Arrays lower_dot(const Call& call) { return multiplied_along(call, {{}, {}, {call.shape_of(0).size() - 1}, {0}}); }

/// The axes of the input as [b, 0, 1, ..., f], of the kernel as [i, 0, 1, ..., o], and of the result as the input's.
std::array<Axes, 3> convolution_layouts(const Call& call) {
  const std::size_t rank = call.shape.size();
  std::vector<Axes> layouts;
  for (const Attribute& list : call.attributes.at("dimension_numbers", "dim_numbers").items) {
    if (list.kind == Attribute::Kind::kGroup) {
      Axes places;
      for (const Attribute& axis : list.items) {
        const bool first = axis.text == "b" || axis.text == "i";
        places.push_back(first ? 0 : axis.text == "f" || axis.text == "o" ? rank - 1 : axis.size() + 1);
      }
      require(places.size() == rank, "its dimension numbers", "they must name every axis");
      layouts.push_back(inverse_of(checked_axes(places, rank)));
    }
  }
  require(layouts.size() == 3 && rank >= 2 && call.shape_of(0).size() == rank && call.shape_of(1).size() == rank,
          "its dimension numbers", "they must be like [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]");
  return {layouts[0], layouts[1], layouts[2]};
}

/// Along an axis on which the input is dilated, the share of the windows' taps that fall on its own elements.
double share_on_elements(const WindowAxis& along, std::uint64_t length, std::uint64_t places) {
  if (along.padding.interior == 0 || places == 0) {
    return 1;
  }
  const auto pitch = static_cast<std::int64_t>(along.padding.interior + 1);
  const auto stride = static_cast<std::int64_t>(along.stride);
  const auto count = static_cast<std::int64_t>(places);
  const std::int64_t period = pitch / std::gcd(pitch, stride);
  std::int64_t hits = 0;
  for (std::uint64_t tap = 0; tap < along.size; ++tap) {
    const std::int64_t start = static_cast<std::int64_t>(tap * along.dilation) - along.padding.low;
    const std::int64_t room = (static_cast<std::int64_t>(length) - 1) * pitch - start;
    const std::int64_t end = room < 0 ? 0 : std::min(count, room / stride + 1);
    std::int64_t first = start < 0 ? (stride - 1 - start) / stride : 0;
    const std::int64_t limit = std::min(end, first + period);
    while (first < limit && (start + first * stride) % pitch != 0) {
      ++first;
    }
    hits += first < limit ? (end - 1 - first) / period + 1 : 0;
  }
  return static_cast<double>(hits) / (static_cast<double>(places) * static_cast<double>(along.size));
}

/// For each group, the product of the input's windows [images, places..., window..., channels] and the kernel.
Arrays lower_convolution(const Call& call) {
  Builder& builder = call.builder;
  const std::array<Axes, 3> layouts = convolution_layouts(call);
  const Shape input = picked(call.shape_of(0), layouts[0]);
  const Shape kernel = picked(call.shape_of(1), layouts[1]);
  const Shape sizes(kernel.begin() + 1, kernel.end() - 1);
  const std::size_t spatial = sizes.size();
  const std::uint64_t batch_groups = call.attributes.at("batch_group_count").size();
  const std::uint64_t feature_groups = call.attributes.at("feature_group_count").size();
  const std::uint64_t groups = batch_groups * feature_groups;
  require(std::min(batch_groups, feature_groups) == 1 && input[0] % batch_groups == 0 && kernel.back() % groups == 0 &&
              input.back() == feature_groups * kernel[0],
          "its groups", "they do not fit the features of the input and the kernel");
  const std::uint64_t images = input[0] / batch_groups;
  const Window window = end_to_end(Window(1), window_of(call.attributes, sizes), Window(1));
  const Shape reversals = call.attributes.sizes_or({}, "window_reversal", "reverse");
  Axes reversed;
  for (std::size_t axis = 0; axis < reversals.size(); ++axis) {
    reversed.insert(reversed.end(), reversals[axis] != 0 ? 1 : 0, 1 + axis);
  }
  return multiplied(call, element_count(sizes) * kernel[0], [&](Value x, Value weights, double counted) {
    const Array ordered = array_of(builder, builder.transpose(x, layouts[0]));
    const Value all = windows_of(builder, ordered, array_of(builder, builder.splat(builder.type(x), 0)), window).low;
    const Shape places = picked(builder.shape(all), axes_from(1, spatial));
    const Shape rows = end_to_end(end_to_end({batch_groups, images}, places), {feature_groups, kernel[0]}, sizes);
    for (std::size_t axis = 0; axis < spatial; ++axis) {
      counted *= share_on_elements(window[1 + axis], input[1 + axis], places[axis]);
    }
    const Value left = builder.reshape(all, rows);
    const Value turned = builder.reverse(builder.transpose(weights, layouts[1]), reversed);
    const Value right =
        builder.reshape(turned, end_to_end({kernel[0]}, sizes, {batch_groups, feature_groups, kernel.back() / groups}));
    const Value sums = builder.dot(left, right,
                                   {{0, 2 + spatial},
                                    {1 + spatial, 2 + spatial},
                                    end_to_end(axes_from(4 + spatial, spatial), {3 + spatial}),
                                    end_to_end(axes_from(1, spatial), {0})},
                                   counted);
    const Value features_last = builder.transpose(sums, end_to_end(axes_from(2, 1 + spatial), {0, 1, 3 + spatial}));
    return builder.transpose(builder.reshape(features_last, end_to_end({images}, places, {kernel.back()})),
                             inverse_of(layouts[2]));
  });
}

}  // namespace

Rules product_rules() {
  return {{"stablehlo.dot_general", 2, lower_dot_general},
          {"stablehlo.dot", 2, lower_dot},
          {"stablehlo.convolution", 2, lower_convolution}};
}

}  // namespace systole::compiler::stablehlo
