#pragma once

#include <optional>
#include <systole/compiler/stablehlo/numbers/lanes.hpp>
#include <systole/compiler/stablehlo/syntax/module.hpp>

// Arithmetic on every element type, from that of 32-bit lanes.
namespace systole::compiler::stablehlo {

/// A 64-bit integer is two u32 words. Any other is one, of the type that holds it, and within its own range.
struct Number {
  Element element;
  Lanes low;
  std::optional<Lanes> high{};

  static Number of(const Lanes& lanes) { return {Element::of(lanes.type()), lanes}; }
  static Number constant(Element element, std::int32_t value);
};

/// With an operation that Builder::map takes, other than kSelect. kPow takes integers too.
Number compute(ScalarOp op, const Number& a);
Number compute(ScalarOp op, const Number& a, const Number& b);

/// With kEq, kNe, kLt or kLe.
Lanes compare(ScalarOp op, const Number& a, const Number& b);
Number choose(const Lanes& condition, const Number& then, const Number& otherwise);

/// The upper half of the double-width product.
Number upper_product(const Number& a, const Number& b);

Number converted(const Number& x, Element to);

/// An unsigned integer of the same width, and the reverse.
Number pattern_of(const Number& x);
Number from_pattern(const Number& pattern, Element element);

/// An i32, which is saturated.
Lanes as_index(const Number& x);

/// An i32 that orders floats as IEEE 754's totalOrder does, and the f32 that it came from.
Lanes order_key(const Lanes& real);
Lanes from_order_key(const Lanes& key);

/// Rounds a float to fewer bits, and keeps its type.
Lanes with_precision(const Lanes& real, unsigned exponent_bits, unsigned mantissa_bits);

}  // namespace systole::compiler::stablehlo
