#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <systole/ptx/arithmetic/form.hpp>

// Functions of one lane that the general and the vector forms share. They avoid branches, so that loops vectorise.
namespace systole::ptx::arithmetic {

/// How two values compare. A relation, like .le or .neu, is the set of these for which it holds.
enum Outcome : std::uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

inline Outcome order_of(Int128 a, Int128 b) {
  if (a == b) {
    return kEqual;
  }
  return a < b ? kLess : kGreater;
}

inline constexpr std::uint32_t kSignBit = 0x8000'0000;

[[gnu::always_inline]] inline std::uint32_t raw(float value) { return std::bit_cast<std::uint32_t>(value); }
[[gnu::always_inline]] inline float as_float(std::uint32_t bits) { return std::bit_cast<float>(bits); }
[[gnu::always_inline]] inline std::uint32_t all_if(bool condition) {
  return 0U - static_cast<std::uint32_t>(condition);
}

/// g++ will not vectorise a `?:` whose sides hold float arithmetic, for fear of traps.
[[gnu::always_inline]] inline std::uint32_t pick(bool condition, std::uint32_t yes, std::uint32_t no) {
  return no ^ ((yes ^ no) & all_if(condition));
}

[[gnu::always_inline]] inline float pick(bool condition, float yes, float no) {
  return as_float(pick(condition, raw(yes), raw(no)));
}

[[gnu::always_inline]] inline float canonical(float value) { return pick(value != value, as_float(kFloatNan), value); }

[[gnu::always_inline]] inline float flushed(float value) {
  return as_float(raw(value) & ~(all_if((raw(value) & 0x7f80'0000U) == 0) >> 1U));
}

template <class T>
T combine_bits(Operation operation, T a, T b) {
  switch (operation) {
    case Operation::kAnd:
      return a & b;
    case Operation::kOr:
      return a | b;
    case Operation::kXor:
      return a ^ b;
    case Operation::kNot:
      return ~a;
    default:
      return a;
  }
}

[[gnu::always_inline]] inline std::uint32_t look_up_bits(std::uint32_t table, std::uint32_t a, std::uint32_t b,
                                                         std::uint32_t c) {
  const auto choose = [](std::uint32_t by, std::uint32_t yes, std::uint32_t no) { return no ^ ((yes ^ no) & by); };
  const auto by_c = [&](unsigned row) { return choose(c, 0U - (table >> (row + 1) & 1U), 0U - (table >> row & 1U)); };
  return choose(a, choose(b, by_c(6), by_c(4)), choose(b, by_c(2), by_c(0)));
}

[[gnu::always_inline]] inline std::uint32_t permute_bytes(std::uint32_t a, std::uint32_t b, std::uint32_t selectors) {
  std::uint32_t result = 0;
  for (unsigned i = 0; i < 4; ++i) {
    const std::uint32_t selector = selectors >> (4 * i);
    const std::uint32_t byte = pick((selector & 4U) != 0, b, a) >> (8 * (selector & 3U));
    result |= (pick((selector & 8U) != 0, all_if((byte & 0x80U) != 0), byte) & 0xffU) << (8 * i);
  }
  return result;
}

/// 2^x within 2 ulp, as the nearest whole power and a polynomial in the rest.
struct PowerOfTwo {
  std::uint32_t whole;
  float rest;
};

[[gnu::always_inline]] inline PowerOfTwo split_power(float x) {
  constexpr float kRounder = 0x1.8p23F;
  const float shifted = x + kRounder;
  const float r = x - (shifted - kRounder);
  const float square = r * r;
  const float tail = (5.5503324e-2F + r * 9.618437e-3F) + square * (1.3398874e-3F + r * 1.5353362e-4F);
  return {raw(shifted) - raw(kRounder), 1.0F + (r * 0.6931472F + square * (0.24022648F + r * tail))};
}

[[gnu::always_inline]] inline float power_of_two(float x) {
  const bool vanishes = x < -151;
  const PowerOfTwo power = split_power(pick(x > 128, 128.0F, pick(vanishes, 0.0F, x)));
  // In two factors, since the whole power may be beyond f32's normal numbers.
  const std::uint32_t exponents = power.whole + 254;
  return pick(vanishes, 0.0F,
              power.rest * as_float(exponents / 2 << 23U) * as_float((exponents - exponents / 2) << 23U));
}

/// The same with subnormal results flushed, and the GPU's NaN.
[[gnu::always_inline]] inline float normal_power_of_two(float x) {
  const PowerOfTwo power = split_power(x);
  const std::uint32_t beyond = 0x7f80'0000U | all_if(x != x) >> 1U;
  return as_float(pick(x < 128, raw(power.rest) + (power.whole << 23U), beyond) & ~all_if(x < -126));
}

[[gnu::always_inline]] inline float hyperbolic_tangent(float x) {
  const float size = std::abs(x);
  const float small = pick(size < 0x1p-14F, 0.0F, size);
  const float series = size * (1 + small * small * (small * small * (2.0F / 15) - 1.0F / 3));
  const float falling = normal_power_of_two(size * (-2 * std::numbers::log2e_v<float>));
  return std::copysign(pick(size < 0.125F, series, (1 - falling) / (1 + falling)), x);
}

/// div.approx multiplies by a reciprocal, which is flushed if it is subnormal.
[[gnu::always_inline]] inline float fast_quotient(float a, float b) {
  return pick(std::abs(b) > 0x1p126F, a * std::copysign(0.0F, b), a / b);
}

inline float reciprocal_root(float x) {
  return x >= 0 ? static_cast<float>(1 / std::sqrt(double{x})) : as_float(kFloatNan);
}

}  // namespace systole::ptx::arithmetic
