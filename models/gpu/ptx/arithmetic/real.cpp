#include <algorithm>
#include <systole/ptx/arithmetic/real.hpp>

namespace systole::ptx::arithmetic {
namespace {

constexpr Real kNotANumber{.kind = Real::Kind::kNan};

int width_in_bits(Uint128 value) {
  const auto high = static_cast<std::uint64_t>(value >> 64U);
  return high != 0 ? 128 - std::countl_zero(high) : 64 - std::countl_zero(static_cast<std::uint64_t>(value));
}

void widen_to(Real& a, int bits) {
  const int shift = bits - width_in_bits(a.significand);
  a.significand <<= shift;
  a.exponent -= shift;
}

/// Sets the last bit if any that it drops is set.
Uint128 shift_sticky(Uint128 value, int shift) {
  if (shift >= 128) {
    return value != 0 ? 1 : 0;
  }
  const Uint128 kept = value >> shift;
  return kept | (kept << shift != value ? 1 : 0);
}

bool rounds_outward(Rounding rounding, bool negative) {
  return rounding == (negative ? Rounding::kDown : Rounding::kUp);
}

/// The magnitude in whole units of 2^unit.
Uint128 count_units(const Real& a, int unit, Rounding rounding) {
  const int shift = unit - a.exponent - 2;
  const Uint128 quarters = shift <= 0 ? a.significand << -shift : shift_sticky(a.significand, shift);
  if (rounding == Rounding::kNearestEven) {
    return (quarters + 1 + ((quarters >> 2U) & 1U)) >> 2U;
  }
  return (quarters + (rounds_outward(rounding, a.negative) ? 3 : 0)) >> 2U;
}

std::uint64_t rounded_magnitude(const Real& a, Format format, Mode mode) {
  if (a.is_infinite()) {
    return format.infinity() | (format.has_infinity() ? 0 : format.nan());
  }
  if (a.is_zero()) {
    return 0;
  }
  const int least = 1 - format.bias();
  const int fraction_bits = static_cast<int>(format.fraction_bits);
  const int leading = a.exponent + width_in_bits(a.significand) - 1;
  if (mode.has(kFlush) && leading < least) {
    // As ptxas does with constants: round as if exponents had no end, and flush what is then still too small.
    const bool carries = count_units(a, leading - fraction_bits, mode.rounding) >> (fraction_bits + 1) != 0;
    return carries && leading + 1 == least ? 1ULL << format.fraction_bits : 0;
  }
  const int exponent = std::max(leading, least);
  const Uint128 code = (static_cast<Uint128>(exponent - least) << fraction_bits) +
                       count_units(a, exponent - fraction_bits, mode.rounding);
  if (code <= format.largest()) {
    return static_cast<std::uint64_t>(code);
  }
  const bool stops = mode.rounding == Rounding::kToZero || rounds_outward(mode.rounding, !a.negative);
  return format.largest() + (stops ? 0 : 1);
}

}  // namespace

Format float_format(Type type) {
  switch (element_of(type)) {
    case Type::kE4m3:
      return {4, 3};
    case Type::kE5m2:
      return {5, 2};
    case Type::kF16:
      return {5, 10};
    case Type::kBf16:
      return {8, 7};
    case Type::kTf32:
      return {8, 10};
    case Type::kF64:
      return {11, 52};
    default:
      return {8, 23};
  }
}

Real real_of(std::uint64_t bits, Format format, bool flush) {
  const std::uint64_t magnitude = format.magnitude(flush ? format.flushed(bits) : bits);
  Real real{.negative = (bits & format.sign()) != 0};
  if (magnitude > format.largest()) {
    real.kind = format.is_nan(bits) ? Real::Kind::kNan : Real::Kind::kInfinity;
    return real;
  }
  const int field = static_cast<int>(magnitude >> format.fraction_bits);
  real.exponent = std::max(field, 1) - format.bias() - static_cast<int>(format.fraction_bits);
  real.significand = (magnitude & low_bits(format.fraction_bits)) | (field != 0 ? 1ULL << format.fraction_bits : 0);
  return real;
}

Real real_of(Int128 integer) {
  return {.negative = integer < 0, .significand = static_cast<Uint128>(integer < 0 ? -integer : integer)};
}

Real sum(Real a, Real b, Rounding rounding) {
  const bool opposed = a.negative != b.negative;
  if (a.is_nan() || b.is_nan() || (a.is_infinite() && b.is_infinite() && opposed)) {
    return kNotANumber;
  }
  if (a.is_infinite() || b.is_infinite()) {
    return a.is_infinite() ? a : b;
  }
  if (a.is_zero() != b.is_zero()) {
    return a.is_zero() ? b : a;
  }
  widen_to(a, 126);
  widen_to(b, 126);
  if (a.exponent < b.exponent || (a.exponent == b.exponent && a.significand < b.significand)) {
    std::swap(a, b);
  }
  const Uint128 aligned = shift_sticky(b.significand, a.exponent - b.exponent);
  a.significand = opposed ? a.significand - aligned : a.significand + aligned;
  if (a.significand == 0 && opposed) {
    a.negative = rounding == Rounding::kDown;
  }
  return a;
}

Real product(const Real& a, const Real& b) {
  const bool infinite = a.is_infinite() || b.is_infinite();
  if (a.is_nan() || b.is_nan() || (infinite && (a.is_zero() || b.is_zero()))) {
    return kNotANumber;
  }
  return {infinite ? Real::Kind::kInfinity : Real::Kind::kNumber, a.negative != b.negative, a.exponent + b.exponent,
          a.significand * b.significand};
}

Real quotient(Real a, Real b) {
  const bool negative = a.negative != b.negative;
  if (a.is_nan() || b.is_nan() || (a.is_infinite() && b.is_infinite()) || (a.is_zero() && b.is_zero())) {
    return kNotANumber;
  }
  if (a.is_infinite() || b.is_zero()) {
    return {.kind = Real::Kind::kInfinity, .negative = negative};
  }
  if (a.is_zero() || b.is_infinite()) {
    return {.negative = negative};
  }
  widen_to(a, 126);
  widen_to(b, 64);
  const Uint128 whole = a.significand / b.significand;
  return {Real::Kind::kNumber, negative, a.exponent - b.exponent,
          whole | (whole * b.significand != a.significand ? 1 : 0)};
}

Real root(Real a) {
  if (a.is_nan() || (a.negative && !a.is_zero())) {
    return kNotANumber;
  }
  if (a.is_zero() || a.is_infinite()) {
    return a;
  }
  widen_to(a, 119);
  widen_to(a, a.exponent % 2 == 0 ? 119 : 120);
  std::uint64_t whole = 0;
  for (std::uint64_t bit = 1ULL << 59U; bit != 0; bit >>= 1U) {
    whole |= Uint128{whole | bit} * (whole | bit) <= a.significand ? bit : 0;
  }
  return {.exponent = a.exponent / 2, .significand = whole | (Uint128{whole} * whole != a.significand ? 1U : 0U)};
}

Real integral(Real a, Rounding rounding) {
  if (a.exponent < 0) {
    a.significand = count_units(a, 0, rounding);
    a.exponent = 0;
  }
  return a;
}

Int128 integer_of(const Real& a) {
  const bool huge = a.is_infinite() || a.exponent + width_in_bits(a.significand) > 65;
  const auto magnitude = static_cast<Int128>(huge ? Uint128{1} << 65U : count_units(a, 0, Rounding::kToZero));
  return a.negative ? -magnitude : magnitude;
}

std::uint64_t rounded(const Real& a, Format format, Mode mode) {
  if (a.is_nan()) {
    return mode.has(kSaturate) ? 0 : format.nan();
  }
  if (a.negative && (mode.has(kSaturate) || mode.has(kRelu))) {
    return 0;
  }
  std::uint64_t magnitude = rounded_magnitude(a, format, mode);
  if (mode.has(kSaturate)) {
    magnitude = std::min(magnitude, format.one());
  }
  if (mode.has(kFinite)) {
    magnitude = std::min(magnitude, format.largest());
  }
  return magnitude | (a.negative ? format.sign() : 0);
}

}  // namespace systole::ptx::arithmetic
