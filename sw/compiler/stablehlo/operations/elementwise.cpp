// Arithmetic, comparisons and conversions, of StableHLO and CHLO.
#include <fmt/core.h>

#include <array>
#include <charconv>
#include <limits>
#include <systole/common/errors.hpp>
#include <systole/compiler/stablehlo/numbers/functions.hpp>
#include <systole/compiler/stablehlo/operations/rules.hpp>

namespace systole::compiler::stablehlo {
namespace {

using Numbers = std::vector<Number>;
using Formula = std::function<Number(const Call&, const Numbers&)>;

constexpr double kEndless = std::numeric_limits<double>::infinity();

Rule formula_rule(std::string name, int operands, Formula formula) {
  const auto lower = [formula = std::move(formula)](const Call& call) {
    Numbers numbers;
    for (const Array& operand : call.operands) {
      numbers.push_back(number_of(call.builder, operand));
    }
    return Arrays{emitted(call.builder, formula(call, numbers), call.shape)};
  };
  return {std::move(name), operands, lower, Rule::Kind::kElementwise};
}

Rule lane_rule(std::string name, ScalarOp op) {
  return formula_rule(std::move(name), static_cast<int>(arity_of(op)), [op](const Call&, const Numbers& x) {
    return x.size() == 1 ? compute(op, x[0]) : compute(op, x[0], x[1]);
  });
}

Lanes real_of(const Number& x) {
  if (!x.element.is_float()) {
    throw InputError("it takes only floats");
  }
  return x.low.to(DataType::kF32);
}

Rule function_rule(std::string name, Lanes (*function)(const Lanes&)) {
  return formula_rule(std::move(name), 1, [function](const Call& call, const Numbers& x) {
    return converted(Number::of(function(real_of(x[0]))), call.element);
  });
}

Rule function_rule(std::string name, Lanes (*function)(const Lanes&, const Lanes&)) {
  return formula_rule(std::move(name), 2, [function](const Call& call, const Numbers& x) {
    return converted(Number::of(function(real_of(x[0]), real_of(x[1]))), call.element);
  });
}

Number exactly(const Call& call, std::size_t operand) {
  Array array = call.operands[operand];
  array.low = call.builder.rounded(array.low);
  return number_of(call.builder, array);
}

Number comparison(const Call& call, const Numbers& /*x*/) {
  struct Direction {
    std::string_view name;
    ScalarOp op;
    bool swaps;
  };
  constexpr std::array<Direction, 6> kDirections{{{"EQ", ScalarOp::kEq, false},
                                                  {"NE", ScalarOp::kNe, false},
                                                  {"LT", ScalarOp::kLt, false},
                                                  {"LE", ScalarOp::kLe, false},
                                                  {"GT", ScalarOp::kLt, true},
                                                  {"GE", ScalarOp::kLe, true}}};
  std::array sides{exactly(call, 0), exactly(call, 1)};
  if (call.attributes.mentions("TOTALORDER")) {
    sides = {Number::of(order_key(real_of(sides[0]))), Number::of(order_key(real_of(sides[1])))};
  }
  for (const auto& [name, op, swaps] : kDirections) {
    if (call.attributes.mentions(name)) {
      return Number::of(compare(op, sides[swaps ? 1 : 0], sides[swaps ? 0 : 1]));
    }
  }
  throw InputError("its direction must be EQ, NE, LT, LE, GT or GE");
}

Number sign_of(const Call& /*call*/, const Numbers& x) {
  const Number zero = Number::constant(x[0].element, 0);
  return choose(compare(ScalarOp::kLt, zero, x[0]), Number::constant(x[0].element, 1),
                choose(compare(ScalarOp::kLt, x[0], zero), Number::constant(x[0].element, -1), x[0]));
}

Formula right_shift(bool keeps_sign) {
  return [keeps_sign](const Call& call, const Numbers& x) {
    require(!x[0].element.is_float() && x[0].element.bits > 1, "a shift", "it takes only integers");
    const Element seen = Element::integer(x[0].element.bits, keeps_sign);
    return converted(compute(ScalarOp::kShr, converted(x[0], seen), converted(x[1], seen)), call.element);
  };
}

Number less_precise(const Call& call, const Numbers& x) {
  unsigned exponent = 0;
  unsigned mantissa = 0;
  if (const Attribute* format = call.attributes.find("format"); format != nullptr && format->text.starts_with('e')) {
    const char* end = format->text.data() + format->text.size();
    const char* stop = std::from_chars(format->text.data() + 1, end, exponent).ptr;
    require(stop + 1 < end && *stop == 'm' && std::from_chars(stop + 1, end, mantissa).ptr == end, "its format",
            "it must be like e5m10");
  } else {
    exponent = static_cast<unsigned>(call.attributes.at("exponent_bits").size());
    mantissa = static_cast<unsigned>(call.attributes.at("mantissa_bits").size());
  }
  require(exponent > 0 && x[0].element.is_float(), "its format", "it needs a float, and a bit of exponent");
  return {x[0].element, with_precision(x[0].low, exponent, mantissa)};
}

Number next_after(const Call& call, const Numbers& x) {
  const Lanes from = real_of(exactly(call, 0));
  const Lanes to = real_of(exactly(call, 1));
  const Element held = Element::of(x[0].element.type);
  const Number own = pattern_of({held, x[0].low});
  const Number one = Number::constant(own.element, 1);
  const Number least_of_its_sign = compute(ScalarOp::kOr, pattern_of({held, with_sign(0, to).to(held.type)}), one);
  const Number moved =
      choose((from < to) ^ (from < 0), compute(ScalarOp::kAdd, own, one), compute(ScalarOp::kSub, own, one));
  const Lanes next = from_pattern(choose(equal(from, 0), least_of_its_sign, moved), held).low;
  return {call.element, where(equal(from, to), x[1].low, where((from < to) | (to < from), next, x[0].low + x[1].low))};
}

/// Between widths, the narrow elements of a wide one lie along a last axis, least significant first.
Arrays bitcast_convert(const Call& call) {
  Builder& builder = call.builder;
  const Array& x = call.operands[0];
  for (const Element element : {x.element, call.element}) {
    if (x.element != call.element && (element.bits == 1 || (element.is_float() && element.bits == 64))) {
      throw InputError("the bits of i1 and f64 are not supported");
    }
  }
  if (x.element == call.element) {
    return {x};
  }
  const Element wide = Element::integer(std::max(x.element.bits, call.element.bits), false);
  const Element narrow = Element::integer(std::min(x.element.bits, call.element.bits), false);
  const auto pattern = [&](const Array& part) { return converted(pattern_of(number_of(builder, part)), wide); };
  const auto shift = [&](std::size_t part) {
    return Number::constant(wide, static_cast<std::int32_t>(part * narrow.bits));
  };
  const std::size_t parts = wide.bits / narrow.bits;
  if (parts == 1) {
    return {emitted(builder, from_pattern(pattern(x), call.element), call.shape)};
  }
  if (x.element.bits == wide.bits) {
    Arrays pieces;
    for (std::size_t part = 0; part < parts; ++part) {
      const Number piece = converted(compute(ScalarOp::kShr, pattern(x), shift(part)), narrow);
      const Array made = emitted(builder, from_pattern(piece, call.element), call.shape_of(0));
      pieces.push_back(reshaped(builder, made, end_to_end(call.shape_of(0), {1})));
    }
    return {concatenated(builder, pieces, call.shape_of(0).size())};
  }
  require(call.shape_of(0) == end_to_end(call.shape, {parts}), "its operand", "its last axis must fill one result");
  Number whole = Number::constant(wide, 0);
  for (std::size_t part = 0; part < parts; ++part) {
    const Array piece = reshaped(builder, sliced(builder, x, call.shape.size(), part, 1), call.shape);
    whole = compute(ScalarOp::kOr, whole, compute(ScalarOp::kShl, pattern(piece), shift(part)));
  }
  return {emitted(builder, from_pattern(whole, call.element), call.shape)};
}

/// CHLO's twin of a StableHLO operation, which broadcasts as NumPy does unless it lists the axes.
Rule broadcasting(const Rule& plain) {
  const auto lower = [inner = plain.lower](Call call) {
    for (Array& operand : call.operands) {
      const std::size_t rank = std::min(call.builder.shape(operand.low).size(), call.shape.size());
      const Axes last = axes_from(call.shape.size() - rank, rank);
      const bool as_listed = rank > 0 && rank < call.shape.size();
      operand = broadcast(call.builder, operand, call.shape,
                          as_listed ? call.attributes.sizes_or(last, "broadcast_dimensions") : last);
    }
    return inner(call);
  };
  return {"chlo.broadcast_" + plain.name.substr(plain.name.find('.') + 1), plain.operands, lower, plain.kind};
}

Rules rules_with_broadcasting_twins() {
  return {
      lane_rule("stablehlo.add", ScalarOp::kAdd),
      lane_rule("stablehlo.subtract", ScalarOp::kSub),
      lane_rule("stablehlo.multiply", ScalarOp::kMul),
      lane_rule("stablehlo.divide", ScalarOp::kDiv),
      lane_rule("stablehlo.remainder", ScalarOp::kRem),
      lane_rule("stablehlo.maximum", ScalarOp::kMax),
      lane_rule("stablehlo.minimum", ScalarOp::kMin),
      lane_rule("stablehlo.power", ScalarOp::kPow),
      lane_rule("stablehlo.atan2", ScalarOp::kAtan2),
      lane_rule("stablehlo.and", ScalarOp::kAnd),
      lane_rule("stablehlo.or", ScalarOp::kOr),
      lane_rule("stablehlo.xor", ScalarOp::kXor),
      lane_rule("stablehlo.shift_left", ScalarOp::kShl),
      formula_rule("stablehlo.shift_right_arithmetic", 2, right_shift(true)),
      formula_rule("stablehlo.shift_right_logical", 2, right_shift(false)),
      formula_rule("stablehlo.compare", 2, comparison),
      formula_rule("stablehlo.select", 3, [](const Call&, const Numbers& x) { return choose(x[0].low, x[1], x[2]); }),
      formula_rule("chlo.next_after", 2, next_after),
      function_rule("chlo.zeta", functions::zeta),
      function_rule("chlo.polygamma", functions::polygamma),
  };
}

}  // namespace

Rules elementwise_rules() {
  Rules rules{
      lane_rule("stablehlo.negate", ScalarOp::kNeg),
      lane_rule("stablehlo.abs", ScalarOp::kAbs),
      lane_rule("stablehlo.popcnt", ScalarOp::kPopcount),
      lane_rule("stablehlo.count_leading_zeros", ScalarOp::kClz),
      lane_rule("stablehlo.floor", ScalarOp::kFloor),
      lane_rule("stablehlo.ceil", ScalarOp::kCeil),
      lane_rule("stablehlo.round_nearest_even", ScalarOp::kRoundEven),
      lane_rule("stablehlo.sqrt", ScalarOp::kSqrt),
      lane_rule("stablehlo.rsqrt", ScalarOp::kRsqrt),
      lane_rule("stablehlo.cbrt", ScalarOp::kCbrt),
      lane_rule("stablehlo.exponential", ScalarOp::kExp),
      lane_rule("stablehlo.exponential_minus_one", ScalarOp::kExpm1),
      lane_rule("stablehlo.log", ScalarOp::kLog),
      lane_rule("stablehlo.log_plus_one", ScalarOp::kLog1p),
      lane_rule("stablehlo.tanh", ScalarOp::kTanh),
      lane_rule("stablehlo.logistic", ScalarOp::kLogistic),
      lane_rule("stablehlo.sine", ScalarOp::kSin),
      lane_rule("stablehlo.cosine", ScalarOp::kCos),
      lane_rule("stablehlo.tan", ScalarOp::kTan),
      lane_rule("chlo.tan", ScalarOp::kTan),
      lane_rule("@mhlo.tan", ScalarOp::kTan),
      lane_rule("chlo.erf", ScalarOp::kErf),
      lane_rule("@mhlo.erf", ScalarOp::kErf),
      function_rule("stablehlo.round_nearest_afz", functions::round_away),
      function_rule("stablehlo.is_finite", [](const Lanes& x) { return lanes_of(ScalarOp::kAbs, x) < kEndless; }),
      function_rule("chlo.is_inf", [](const Lanes& x) { return equal(lanes_of(ScalarOp::kAbs, x), kEndless); }),
      function_rule("chlo.is_pos_inf", [](const Lanes& x) { return equal(x, kEndless); }),
      function_rule("chlo.is_neg_inf", [](const Lanes& x) { return equal(x, -kEndless); }),
      function_rule("chlo.asin", functions::asin),
      function_rule("chlo.acos", functions::acos),
      function_rule("chlo.atan", functions::atan),
      function_rule("chlo.sinh", functions::sinh),
      function_rule("chlo.cosh", functions::cosh),
      function_rule("chlo.asinh", functions::asinh),
      function_rule("chlo.acosh", functions::acosh),
      function_rule("chlo.atanh", functions::atanh),
      function_rule("chlo.erfc", functions::erfc),
      function_rule("chlo.erf_inv", functions::erf_inv),
      function_rule("chlo.lgamma", functions::lgamma),
      function_rule("chlo.digamma", functions::digamma),
      function_rule("chlo.bessel_i1e", functions::bessel_i1e),
      formula_rule("stablehlo.sign", 1, sign_of),
      formula_rule("stablehlo.reduce_precision", 1, less_precise),
      formula_rule("stablehlo.convert", 1,
                   [](const Call& call, const Numbers& x) { return converted(x[0], call.element); }),
      formula_rule("stablehlo.not", 1,
                   [](const Call&, const Numbers& x) {
                     return compute(ScalarOp::kXor, x[0], Number::constant(x[0].element, -1));
                   }),
      formula_rule("stablehlo.clamp", 3,
                   [](const Call&, const Numbers& x) {
                     return compute(ScalarOp::kMin, compute(ScalarOp::kMax, x[1], x[0]), x[2]);
                   }),
      formula_rule("chlo.square", 1, [](const Call&, const Numbers& x) { return compute(ScalarOp::kMul, x[0], x[0]); }),
      formula_rule("chlo.mulhi", 2, [](const Call&, const Numbers& x) { return upper_product(x[0], x[1]); }),
      {"stablehlo.bitcast_convert", 1, bitcast_convert, Rule::Kind::kElementwise},
      {"stablehlo.map", Rule::kOneOrMore,
       [](const Call& call) { return call.lowering.apply(call.region(0), call.alike(0, call.operands.size())); }},
  };
  for (const Rule& rule : rules_with_broadcasting_twins()) {
    rules.insert(rules.end(), {rule, broadcasting(rule)});
  }
  return rules;
}

}  // namespace systole::compiler::stablehlo
