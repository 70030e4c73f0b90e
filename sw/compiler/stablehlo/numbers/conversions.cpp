// From one element type to another, by value and by bits.
#include <cmath>
#include <systole/compiler/stablehlo/numbers/number.hpp>

namespace systole::compiler::stablehlo {
namespace {

constexpr unsigned kMantissaOfF32 = 23;
constexpr double kInfinityOfF32 = 0x7f800000;
constexpr double kSignOfF32 = 0x80000000;
constexpr double kMagnitudeOfF32 = 0x7fffffff;

double two_to(std::int64_t power) { return std::ldexp(1.0, static_cast<int>(power)); }

struct FloatFields {
  unsigned exponent;
  unsigned mantissa;

  static FloatFields of(DataType type) {
    switch (type) {
      case DataType::kBf16:
        return {8, 7};
      case DataType::kF16:
        return {5, 10};
      case DataType::kF8E4M3:
        return {4, 3};
      case DataType::kF8E5M2:
        return {5, 2};
      default:
        return {8, kMantissaOfF32};
    }
  }

  std::int64_t bias() const { return (1 << (exponent - 1)) - 1; }
  double sign() const { return two_to(exponent + mantissa); }

  /// What the difference from f32's bias adds to a pattern.
  double rebias() const { return static_cast<double>(127 - bias()) * two_to(mantissa); }

  /// The least pattern that is not finite. f8e4m3 has one NaN and no infinity.
  double first_special() const { return sign() - (exponent == 4 ? 1 : two_to(mantissa)); }
};

Lanes pattern_as_f32(const Lanes& real) { return real.to(DataType::kF32).bits_as(DataType::kU32); }

/// To nearest even, leaving the dropped bits in place.
Lanes rounded_pattern(const Lanes& pattern, unsigned dropped) {
  return pattern + ((pattern >> dropped & 1) + (two_to(dropped - 1) - 1));
}

/// A lane may hold more precision than its type, so this rounds.
Lanes narrow_float_pattern(const Lanes& real) {
  const FloatFields fields = FloatFields::of(real.type());
  const unsigned dropped = kMantissaOfF32 - fields.mantissa;
  const Lanes pattern = pattern_as_f32(real);
  const Lanes size = lanes_of(ScalarOp::kAbs, real.to(DataType::kF32));
  Lanes field = (rounded_pattern(pattern & kMagnitudeOfF32, dropped) >> dropped) - fields.rebias();
  if (fields.exponent < 8) {
    const Lanes steps = lanes_of(ScalarOp::kRoundEven, size * two_to(fields.bias() - 1 + fields.mantissa));
    field = where(size < two_to(1 - fields.bias()), steps.to(DataType::kU32), least(field, fields.first_special()));
  }
  const double quiet = fields.first_special() + (fields.exponent == 4 ? 0 : two_to(fields.mantissa - 1));
  return where(unequal(size, size), quiet, field) | (pattern >> 31) * fields.sign();
}

Lanes narrow_float_from(const Lanes& pattern, DataType type) {
  const FloatFields fields = FloatFields::of(type);
  const unsigned dropped = kMantissaOfF32 - fields.mantissa;
  if (fields.exponent == 8) {
    return (pattern << dropped).bits_as(DataType::kF32).to(type);
  }
  const Lanes field = pattern & (fields.sign() - 1);
  const Lanes wide =
      where(field < fields.first_special(), (field + fields.rebias()) << dropped, field << dropped | kInfinityOfF32);
  const Lanes small = field.to(DataType::kF32) * two_to(1 - fields.bias() - fields.mantissa);
  const Lanes size = where(field < two_to(fields.mantissa), small, wide.bits_as(DataType::kF32));
  return where(pattern < fields.sign(), size, -size).to(type);
}

/// The leading 32 bits, with a last bit that says whether any follow, round as the whole would.
Lanes long_as_f32(const Number& x) {
  const Element plain = Element::of(DataType::kU64);
  const Number size = converted(compute(ScalarOp::kAbs, x), plain);
  const Lanes zeros = lanes_of(ScalarOp::kClz, *size.high);
  const Lanes leading = *size.high << zeros | size.low >> (32 - zeros) | least(size.low << zeros, 1);
  const Lanes real = leading.to(DataType::kF32) * ((127 + 32 - zeros) << kMantissaOfF32).bits_as(DataType::kF32);
  return x.element.is_signed() ? where(x.high->to(DataType::kI32) < 0, -real, real) : real;
}

/// Truncates and saturates, and takes NaN as 0.
Number f32_as_long(const Lanes& real, Element to) {
  const Lanes size = to.is_signed() ? lanes_of(ScalarOp::kAbs, real) : most(real, 0);
  const Lanes upper = lanes_of(ScalarOp::kTrunc, size * two_to(-32));
  const Number whole{to, (size - upper * two_to(32)).to(DataType::kU32), upper.to(DataType::kU32)};
  const Number ones = Number::constant(to, -1);
  if (!to.is_signed()) {
    return choose(real >= two_to(64), ones, whole);
  }
  const Number largest{to, ones.low, Lanes(DataType::kU32, kMagnitudeOfF32)};
  return choose(size >= two_to(63), choose(real < 0, compute(ScalarOp::kXor, largest, ones), largest),
                choose(real < 0, compute(ScalarOp::kNeg, whole), whole));
}

Number narrow_integer_from(const Number& x, Element to) {
  const DataType wide = to.is_signed() ? DataType::kI32 : DataType::kU32;
  if (x.element.is_float()) {
    const double lowest = to.is_signed() ? -two_to(to.bits - 1) : 0;
    return {to, least(most(x.low.to(wide), lowest), lowest + two_to(to.bits) - 1).to(to.type)};
  }
  const Lanes word = x.low.to(wide);
  if (x.element.bits < to.bits && (to.is_signed() || !x.element.is_signed())) {
    return {to, word.to(to.type)};
  }
  return {to, (word << (32 - to.bits) >> (32 - to.bits)).to(to.type)};
}

}  // namespace

Number converted(const Number& x, Element to) {
  if (x.element == to) {
    return x;
  }
  if (x.high) {
    if (to.is_long()) {
      return {to, x.low, x.high};
    }
    const Lanes word = to.type == DataType::kBool ? x.low | *x.high : x.low;
    return converted(Number::of(to.is_float() ? long_as_f32(x) : word), to);
  }
  if (to.is_long()) {
    if (x.element.is_float()) {
      return f32_as_long(x.low.to(DataType::kF32), to);
    }
    const Lanes word = x.low.to(DataType::kI32);
    return {to, x.low.to(DataType::kU32),
            x.element.is_signed() ? (word >> 31).to(DataType::kU32) : Lanes(DataType::kU32, 0)};
  }
  return to.is_native() || to.is_float() ? Number{to, x.low.to(to.type)} : narrow_integer_from(x, to);
}

Number pattern_of(const Number& x) {
  const Element plain = Element::integer(x.element.bits, false);
  if (!x.element.is_float()) {
    return converted(x, plain);
  }
  return {plain, (x.element.bits == 32 ? pattern_as_f32(x.low) : narrow_float_pattern(x.low)).to(plain.type)};
}

Number from_pattern(const Number& pattern, Element element) {
  if (!element.is_float()) {
    return converted(pattern, element);
  }
  const Lanes word = pattern.low.to(DataType::kU32);
  return {element, element.bits == 32 ? word.bits_as(DataType::kF32) : narrow_float_from(word, element.type)};
}

Lanes as_index(const Number& x) {
  const Element index = Element::of(DataType::kI32);
  if (x.element.bits < 32 || x.element == index) {
    return x.low.to(DataType::kI32);
  }
  const Number above = compute(ScalarOp::kMax, x, Number::constant(x.element, x.element.is_signed() ? INT32_MIN : 0));
  return converted(compute(ScalarOp::kMin, above, Number::constant(x.element, INT32_MAX)), index).low;
}

Lanes order_key(const Lanes& real) {
  const Lanes pattern = real.to(DataType::kF32).bits_as(DataType::kI32);
  return pattern ^ (pattern >> 31 & kMagnitudeOfF32);
}

Lanes from_order_key(const Lanes& key) { return (key ^ (key >> 31 & kMagnitudeOfF32)).bits_as(DataType::kF32); }

Lanes with_precision(const Lanes& real, unsigned exponent_bits, unsigned mantissa_bits) {
  Lanes pattern = pattern_as_f32(real);
  if (mantissa_bits < kMantissaOfF32) {
    const unsigned dropped = kMantissaOfF32 - mantissa_bits;
    pattern = rounded_pattern(pattern, dropped) >> dropped << dropped;
  }
  if (exponent_bits < FloatFields::of(real.type()).exponent) {
    const auto bias = static_cast<double>(FloatFields{exponent_bits, 0}.bias());
    const Lanes exponent = pattern >> kMantissaOfF32 & 0xff;
    const Lanes zero = pattern & kSignOfF32;
    pattern = where(exponent > 127 + bias, zero | kInfinityOfF32, where(exponent <= 127 - bias, zero, pattern));
  }
  return where(unequal(real, real), real, pattern.bits_as(DataType::kF32).to(real.type()));
}

}  // namespace systole::compiler::stablehlo
