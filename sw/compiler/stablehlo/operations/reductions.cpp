#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <systole/common/errors.hpp>
#include <systole/compiler/stablehlo/operations/reductions.hpp>

namespace systole::compiler::stablehlo {
namespace {

std::optional<ScalarOp> only_operation(const Region& region) {
  constexpr std::array<std::pair<std::string_view, ScalarOp>, 7> kCommutative{{{"add", ScalarOp::kAdd},
                                                                               {"multiply", ScalarOp::kMul},
                                                                               {"maximum", ScalarOp::kMax},
                                                                               {"minimum", ScalarOp::kMin},
                                                                               {"and", ScalarOp::kAnd},
                                                                               {"or", ScalarOp::kOr},
                                                                               {"xor", ScalarOp::kXor}}};
  const std::string outline = outline_of(region);
  for (const auto& [name, op] : kCommutative) {
    if (outline == fmt::format("{} 0 1; return 2", name) || outline == fmt::format("{} 1 0; return 2", name)) {
      return op;
    }
  }
  return std::nullopt;
}

/// Neighbours along the first axis are combined in pairs until one is left, so that their order is kept.
Arrays reduced_in_pairs(Builder& builder, Arrays rows, const Reducer& reducer) {
  const auto rows_from = [&](std::uint64_t start, std::uint64_t count) {
    return each_array(rows, [&](const Array& x) { return sliced(builder, x, 0, start, count, 2); });
  };
  Arrays rest;
  for (std::uint64_t count = builder.shape(rows[0].low)[0]; count > 0; count /= 2) {
    if (count % 2 == 1) {
      const Arrays last = rows_from(count - 1, 1);
      rest = rest.empty() ? last : reducer.combine(last, rest);
    }
    if (count > 1) {
      const Arrays even = rows_from(0, count / 2);
      rows = reducer.combine(even, rows_from(1, count / 2));
    }
  }
  return rest;
}

/// JAX's argmax and argmin: the extreme, and then the first place that has it or a NaN.
std::optional<Arrays> as_arg_extreme(const Call& call, const Reduction& reduction, const Axes& axes) {
  constexpr std::string_view kRest =
      "compare NE 0 0; or 4 5; compare EQ 0 2; compare LT 1 3; and 7 8; or 6 9; select 6 0 2; select 10 1 3; return 11 "
      "12";
  Builder& builder = call.builder;
  const auto& [inputs, initial, reducer] = reduction;
  const std::string outline = outline_of(call.region(0));
  const bool greatest = outline == fmt::format("compare GT 0 2; {}", kRest);
  if ((!greatest && outline != fmt::format("compare LT 0 2; {}", kRest)) || inputs.size() != 2 || axes.size() != 1) {
    return std::nullopt;
  }
  const ScalarOp op = greatest ? ScalarOp::kMax : ScalarOp::kMin;
  const Shape shape = call.shape_of(0);
  const DataType type = builder.type(inputs[0].low);
  if (inputs[0].high || element_count(shape) == 0 || inputs[1].element.bits < 32 ||
      builder.known(initial[1].low) != 0.0 || builder.known(initial[0].low) != value_of(type, identity_of(op, type)) ||
      inputs[1] != counting(builder, inputs[1].element, shape, axes[0])) {
    return std::nullopt;
  }
  const Value values = builder.rounded(inputs[0].low);
  const Value extreme = builder.reduce(values, op, axes);
  const Lanes x(builder, values);
  const Lanes has_it = equal(x, Lanes(builder, builder.broadcast(extreme, shape, axes_besides(shape.size(), axes))));
  const Lanes places(builder, builder.iota(shape, axes[0]));
  const Lanes found = where(hal::is_float(type) ? has_it | unequal(x, x) : has_it, places, INT32_MAX);
  const Value first = builder.reduce(emitted(builder, found, shape), ScalarOp::kMin, axes);
  return Arrays{{inputs[0].element, extreme}, converted(builder, array_of(builder, first), inputs[1].element)};
}

Arrays lower_reduce(const Call& call) {
  const Reduction reduction = reduction_of(call);
  const Axes axes = checked_axes(call.attributes.at("dimensions").sizes(), call.shape_of(0).size());
  const std::optional<Arrays> extreme = as_arg_extreme(call, reduction, axes);
  return extreme ? *extreme : reduced(call.builder, reduction.inputs, axes, reduction.reducer, reduction.initial);
}

}  // namespace

std::string outline_of(const Region& region) {
  constexpr std::size_t kLongestOutline = 16;
  std::string outline;
  if (region.arguments.empty() || region.operations.size() > kLongestOutline) {
    return outline;
  }
  for (const Operation& operation : region.operations) {
    outline.append(outline.empty() ? "" : "; ").append(operation.name.substr(operation.name.find('.') + 1));
    for (const std::string_view word : {"EQ", "NE", "LT", "LE", "GT", "GE", "TOTALORDER"}) {
      outline += operation.attributes.mentions(word) ? fmt::format(" {}", word) : "";
    }
    for (const Slot slot : operation.operands) {
      outline += fmt::format(" {}", slot - region.arguments[0]);
    }
  }
  return outline;
}

Reducer reducer_of(const Call& call, std::size_t region) {
  const Region& body = call.region(region);
  const auto combine = [&lowering = call.lowering, &body](const Arrays& first, const Arrays& second) {
    Arrays results = lowering.apply(body, end_to_end(first, second));
    require(std::ranges::equal(results, first, {}, &Array::element, &Array::element), "its region",
            "it must give the types that it takes");
    return results;
  };
  return {body.arguments.size() == 2 ? only_operation(body) : std::nullopt, combine};
}

Reduction reduction_of(const Call& call) {
  const std::size_t count = call.operands.size() / 2;
  const std::vector<Type>& types = call.region(0).types;
  require(call.operands.size() == 2 * count && types.size() == 2 * count && call.shape_of(count).empty(), "its inputs",
          "each needs an initial scalar, and two arguments of the region");
  Reduction reduction{call.alike(0, count), call.alike(count, count), reducer_of(call, 0)};
  for (std::size_t i = 0; i < count; ++i) {
    reduction.inputs[i] = converted(call.builder, reduction.inputs[i], types[i].element);
    reduction.initial[i] = converted(call.builder, reduction.initial[i], types[i].element);
  }
  return reduction;
}

Arrays reduced(Builder& builder, const Arrays& inputs, const Axes& axes, const Reducer& reducer,
               const Arrays& initial) {
  const Shape shape = builder.shape(inputs[0].low);
  const Axes kept = axes_besides(shape.size(), axes);
  const Shape left = picked(shape, kept);
  const std::uint64_t length = element_count(picked(shape, axes));
  Arrays start = each_array(initial, [&](const Array& x) { return spread(builder, x, left); });
  if (length == 0) {
    return start;
  }
  Arrays results;
  if (reducer.op && !inputs[0].high) {
    const Value held = builder.reduce(inputs[0].low, *reducer.op, axes);
    results = {converted(builder, array_of(builder, held), inputs[0].element)};
  } else {
    const Arrays rows = each_array(inputs, [&](const Array& x) {
      return reshaped(builder, transposed(builder, x, end_to_end(axes, kept)), end_to_end({length}, left));
    });
    results = each_array(reduced_in_pairs(builder, rows, reducer),
                         [&](const Array& x) { return reshaped(builder, x, left); });
  }
  return start.empty() ? results : reducer.combine(start, results);
}

Rules reduction_rules() { return {{"stablehlo.reduce", Rule::kOneOrMore, lower_reduce}}; }

}  // namespace systole::compiler::stablehlo
