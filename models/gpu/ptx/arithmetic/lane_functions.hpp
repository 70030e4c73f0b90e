#pragma once

#include <bit>
#include <cstdint>
#include <systole/ptx/arithmetic/form.hpp>

// Functions of one lane that the general and the vector forms share. They have no branches, so loops of them vectorise.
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
inline constexpr std::uint32_t kFloatNan = 0x7fff'ffff;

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

/// 2^x within 2 ulp: the nearest whole power, times a polynomial in the rest.
[[gnu::always_inline]] inline float power_of_two(float x) {
  constexpr float kRounder = 0x1.8p23F;
  const bool vanishes = x < -151.0F;
  const float bounded = pick(x > 128.0F, 128.0F, pick(vanishes, 0.0F, x));
  const float shifted = bounded + kRounder;
  const float r = bounded - (shifted - kRounder);
  const float tail = 5.5503324e-2F + r * (9.618437e-3F + r * (1.3398874e-3F + r * 1.5353362e-4F));
  const float near_one = 1.0F + r * (0.6931472F + r * (0.24022648F + r * tail));
  // In two factors, since the whole power may be beyond f32's normal numbers.
  const std::uint32_t exponents = raw(shifted) - raw(kRounder) + 254;
  const float power = near_one * as_float(exponents / 2 << 23U) * as_float((exponents - exponents / 2) << 23U);
  return pick(vanishes, 0.0F, power);
}

float sine(float x);
float cosine(float x);
float logarithm(float x);
float hyperbolic_tangent(float x);

}  // namespace systole::ptx::arithmetic
