#include <algorithm>
#include <bit>
#include <systole/scalar/isa/binary32.hpp>
#include <utility>

namespace systole::riscv::binary32 {
namespace {

constexpr Bits kInfinity = 0x7f800000;
constexpr Bits kOne = 0x3f800000;
constexpr Bits kQuiet = 0x00400000;
constexpr Bits kHiddenBit = 0x00800000;
constexpr int kPrecision = 24;
constexpr int kLowestExponent = -149;  ///< Of a subnormal's last bit.

bool is_negative(Bits a) { return (a & kSign) != 0; }
bool is_zero(Bits a) { return (a & ~kSign) == 0; }
bool is_infinite(Bits a) { return (a & ~kSign) == kInfinity; }
bool is_nan(Bits a) { return (a & ~kSign) > kInfinity; }
bool is_signalling(Bits a) { return is_nan(a) && (a & kQuiet) == 0; }
Bits sign_bit(bool negative) { return negative ? kSign : 0; }

/// significand * 2^exponent. The last bit may be sticky: set if anything nonzero was dropped below it.
struct Number {
  bool negative;
  std::uint64_t significand;
  int exponent;
};

Number unpack(Bits a) {
  const auto biased = static_cast<int>((a & kInfinity) / kHiddenBit);
  return {is_negative(a), (a % kHiddenBit) | (biased != 0 ? kHiddenBit : 0), kLowestExponent + std::max(biased - 1, 0)};
}

/// The same nonzero value with a significand of that many bits, which must be no fewer than it has.
Number widen(Number n, int bits) {
  const int shift = bits - 64 + std::countl_zero(n.significand);
  return {n.negative, n.significand << shift, n.exponent - shift};
}

std::uint64_t shift_sticky(std::uint64_t value, int shift) {
  const std::uint64_t kept = shift < 64 ? value >> shift : 0;
  const bool lost = shift < 64 ? kept << shift != value : value != 0;
  return kept | (lost ? 1 : 0);
}

struct Rounded {
  std::uint64_t value;
  bool inexact;
};

/// Drops two bits or more from the significand.
Rounded drop_bits(const Number& n, int count, Rounding rounding) {
  constexpr std::uint64_t kHalf = 2;
  const std::uint64_t quarters = shift_sticky(n.significand, count - 2);
  const std::uint64_t kept = quarters / 4;
  const std::uint64_t rest = quarters % 4;
  bool up = false;
  if (rounding == Rounding::kNearestEven) {
    up = rest + kept % 2 > kHalf;
  } else if (rounding == Rounding::kNearestAway) {
    up = rest >= kHalf;
  } else {
    up = rest != 0 && rounding == (n.negative ? Rounding::kDown : Rounding::kUp);
  }
  return {kept + (up ? 1 : 0), rest != 0};
}

Bits overflow(bool negative, Environment& env) {
  env.flags |= kOverflow | kInexact;
  const bool inwards =
      env.rounding == Rounding::kTowardZero || env.rounding == (negative ? Rounding::kUp : Rounding::kDown);
  return sign_bit(negative) | (inwards ? kInfinity - 1 : kInfinity);
}

Bits pack(Number n, Environment& env) {
  if (n.significand == 0) {
    return sign_bit(n.negative);
  }
  n = widen(n, 64);
  const int unbounded_exponent = n.exponent + 64 - kPrecision;
  const int exponent = std::max(unbounded_exponent, kLowestExponent);
  const Rounded rounded = drop_bits(n, exponent - n.exponent, env.rounding);
  // The hidden bit, and any carry out of the significand, add themselves to the exponent field.
  const std::uint64_t magnitude = static_cast<std::uint64_t>(exponent - kLowestExponent) * kHiddenBit + rounded.value;
  if (magnitude >= kInfinity) {
    return overflow(n.negative, env);
  }
  if (rounded.inexact) {
    const auto carry = static_cast<int>(drop_bits(n, 64 - kPrecision, env.rounding).value >> kPrecision);
    env.flags |= unbounded_exponent + carry < kLowestExponent ? kInexact | kUnderflow : kInexact;
  }
  return sign_bit(n.negative) | static_cast<Bits>(magnitude);
}

Bits invalid(Environment& env) {
  env.flags |= kInvalid;
  return kCanonicalNan;
}

/// Whether either is a NaN. A signalling one is invalid.
bool any_nan(Bits a, Bits b, Environment& env) {
  if (is_signalling(a) || is_signalling(b)) {
    env.flags |= kInvalid;
  }
  return is_nan(a) || is_nan(b);
}

Number exact_product(Bits a, Bits b) {
  const Number x = unpack(a);
  const Number y = unpack(b);
  return {x.negative != y.negative, x.significand * y.significand, x.exponent + y.exponent};
}

/// Of significands up to 48 bits. Bits are dropped only if the exponents are too far apart to cancel.
Number sum(Number a, Number b, Rounding rounding) {
  const bool opposite = a.negative != b.negative;
  if (a.significand == 0) {
    std::swap(a, b);
  }
  if (b.significand != 0) {
    a = widen(a, 62);
    b = widen(b, 62);
    if (std::pair(a.exponent, a.significand) < std::pair(b.exponent, b.significand)) {
      std::swap(a, b);
    }
    const std::uint64_t aligned = shift_sticky(b.significand, a.exponent - b.exponent);
    a.significand = opposite ? a.significand - aligned : a.significand + aligned;
  }
  if (a.significand == 0 && opposite) {
    a.negative = rounding == Rounding::kDown;
  }
  return a;
}

/// Orders numbers as integers, with -0 below +0.
Bits rank(Bits a) { return is_negative(a) ? ~a : a | kSign; }

Bits choose(Bits a, Bits b, bool first, Environment& env) {
  if (!any_nan(a, b, env)) {
    return first ? a : b;
  }
  const Bits other = is_nan(a) ? b : a;
  return is_nan(other) ? kCanonicalNan : other;
}

/// Unlike equality, an ordering is invalid for a quiet NaN too.
bool ordered(Bits a, Bits b, Environment& env) {
  const bool unordered = is_nan(a) || is_nan(b);
  if (unordered) {
    env.flags |= kInvalid;
  }
  return !unordered;
}

}  // namespace

Bits add(Bits a, Bits b, Environment& env) { return multiply_add(a, kOne, b, env); }

Bits subtract(Bits a, Bits b, Environment& env) { return add(a, b ^ kSign, env); }

Bits multiply(Bits a, Bits b, Environment& env) {
  // Adding a zero of the product's own sign changes nothing, in any rounding mode.
  return multiply_add(a, b, (a ^ b) & kSign, env);
}

Bits multiply_add(Bits a, Bits b, Bits c, Environment& env) {
  const bool infinite = is_infinite(a) || is_infinite(b);
  if (is_signalling(c) || (infinite && (is_zero(a) || is_zero(b)))) {
    return invalid(env);
  }
  if (any_nan(a, b, env) || is_nan(c)) {
    return kCanonicalNan;
  }
  if (infinite) {
    const Bits product = ((a ^ b) & kSign) | kInfinity;
    return c == (product ^ kSign) ? invalid(env) : product;
  }
  return is_infinite(c) ? c : pack(sum(exact_product(a, b), unpack(c), env.rounding), env);
}

Bits divide(Bits a, Bits b, Environment& env) {
  const Bits sign = (a ^ b) & kSign;
  if (any_nan(a, b, env)) {
    return kCanonicalNan;
  }
  if (is_infinite(a)) {
    return is_infinite(b) ? invalid(env) : sign | kInfinity;
  }
  if (is_zero(b)) {
    if (is_zero(a)) {
      return invalid(env);
    }
    env.flags |= kDivideByZero;
    return sign | kInfinity;
  }
  if (is_zero(a) || is_infinite(b)) {
    return sign;
  }
  const Number x = widen(unpack(a), 64);
  const Number y = unpack(b);
  const std::uint64_t sticky = x.significand % y.significand != 0 ? 1 : 0;
  return pack({sign != 0, x.significand / y.significand | sticky, x.exponent - y.exponent}, env);
}

Bits square_root(Bits a, Environment& env) {
  if (any_nan(a, a, env)) {
    return kCanonicalNan;
  }
  if (is_zero(a) || a == kInfinity) {
    return a;
  }
  if (is_negative(a)) {
    return invalid(env);
  }
  Number n = widen(unpack(a), 61);
  if (n.exponent % 2 != 0) {
    n = widen(n, 62);
  }
  std::uint64_t root = 0;
  for (std::uint64_t bit = std::uint64_t{1} << 30U; bit != 0; bit /= 2) {
    if ((root | bit) * (root | bit) <= n.significand) {
      root |= bit;
    }
  }
  return pack({false, root | (root * root != n.significand ? 1 : 0), n.exponent / 2}, env);
}

Bits minimum(Bits a, Bits b, Environment& env) { return choose(a, b, rank(a) < rank(b), env); }

Bits maximum(Bits a, Bits b, Environment& env) { return choose(a, b, rank(a) > rank(b), env); }

bool equal(Bits a, Bits b, Environment& env) { return !any_nan(a, b, env) && (a == b || is_zero(a | b)); }

bool less(Bits a, Bits b, Environment& env) { return ordered(a, b, env) && rank(a) < rank(b) && !is_zero(a | b); }

bool less_or_equal(Bits a, Bits b, Environment& env) {
  return ordered(a, b, env) && (rank(a) <= rank(b) || is_zero(a | b));
}

unsigned classify(Bits a) {
  if (is_nan(a)) {
    return is_signalling(a) ? 1U << 8U : 1U << 9U;
  }
  // Zero, subnormal, normal and infinite fan out from the middle of the low byte.
  const unsigned step = (is_zero(a) ? 0U : 1U) + ((a & kInfinity) != 0 ? 1U : 0U) + (is_infinite(a) ? 1U : 0U);
  return 1U << (is_negative(a) ? 3 - step : 4 + step);
}

std::uint64_t to_integer(Bits a, std::uint64_t most_negative, std::uint64_t most_positive, Environment& env) {
  const Number n = unpack(a);
  const bool negative = n.negative && !is_nan(a);
  const std::uint64_t limit = negative ? most_negative : most_positive;
  const bool beyond_64_bits = n.exponent > 64 - kPrecision;
  Rounded whole{0, false};
  if (n.exponent < 0) {
    whole = drop_bits({negative, n.significand * 4, 0}, 2 - n.exponent, env.rounding);
  } else if (!beyond_64_bits) {
    whole.value = n.significand << n.exponent;
  }
  if (beyond_64_bits || whole.value > limit) {
    env.flags |= kInvalid;
    whole.value = limit;
  } else if (whole.inexact) {
    env.flags |= kInexact;
  }
  return negative ? 0 - whole.value : whole.value;
}

Bits from_integer(bool negative, std::uint64_t magnitude, Environment& env) {
  return pack({negative, magnitude, 0}, env);
}

}  // namespace systole::riscv::binary32
