#pragma once

#include <systole/ptx/arithmetic/form.hpp>

// Floating point in integers, for every format and rounding, whatever the host's own does.
namespace systole::ptx::arithmetic {

struct Format {
  unsigned exponent_bits;
  unsigned fraction_bits;

  std::uint64_t sign() const { return 1ULL << (exponent_bits + fraction_bits); }
  std::uint64_t magnitude(std::uint64_t bits) const { return bits & (sign() - 1); }
  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  std::uint64_t one() const { return static_cast<std::uint64_t>(bias()) << fraction_bits; }

  /// e4m3 has none, and one NaN. Its other codes with the top exponent are numbers.
  bool has_infinity() const { return exponent_bits != 4; }
  std::uint64_t infinity() const { return low_bits(exponent_bits) << fraction_bits; }
  std::uint64_t largest() const { return has_infinity() ? infinity() - 1 : sign() - 2; }

  bool is_nan(std::uint64_t bits) const { return magnitude(bits) > (has_infinity() ? infinity() : largest()); }
  bool is_tiny(std::uint64_t bits) const { return magnitude(bits) >> fraction_bits == 0; }
  std::uint64_t flushed(std::uint64_t bits) const { return is_tiny(bits) ? bits & sign() : bits; }

  std::uint64_t nan() const { return exponent_bits == 11 ? kDoubleNan : sign() - 1; }

  /// Orders all but NaNs, with -0 below +0.
  std::int64_t rank(std::uint64_t bits) const {
    const auto size = static_cast<std::int64_t>(magnitude(bits));
    return (bits & sign()) != 0 ? ~size : size;
  }
};

/// Of a float type's elements. A tf32 is given without its 13 unused bits.
Format float_format(Type type);

/// significand * 2^exponent. An inexact one has more bits than any format, and the last of them set.
struct Real {
  enum class Kind : std::uint8_t { kNumber, kInfinity, kNan };

  Kind kind = Kind::kNumber;
  bool negative = false;
  int exponent = 0;
  Uint128 significand = 0;

  bool is_nan() const { return kind == Kind::kNan; }
  bool is_infinite() const { return kind == Kind::kInfinity; }
  bool is_zero() const { return kind == Kind::kNumber && significand == 0; }
};

Real real_of(std::uint64_t bits, Format format, bool flush = false);
Real real_of(Int128 integer);

/// The rounding only gives an exact zero its sign.
Real sum(Real a, Real b, Rounding rounding);

// These take numbers of at most 64 bits.
Real product(const Real& a, const Real& b);
Real quotient(Real a, Real b);
Real root(Real a);

Real integral(Real a, Rounding rounding);

/// Rounds towards zero. What is beyond 2^65, infinity too, stops there.
Int128 integer_of(const Real& a);

/// Rounds as the mode says, and applies its .ftz, .sat, .relu and .satfinite.
std::uint64_t rounded(const Real& a, Format format, Mode mode);

}  // namespace systole::ptx::arithmetic
