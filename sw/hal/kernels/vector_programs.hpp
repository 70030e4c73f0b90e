#pragma once

#include <systole/hal/vpu_builder.hpp>

namespace systole::hal::vpu::programs {

template <class T>
inline constexpr auto kAddOf = compile([](Builder& p) {
  p.columns(2, [&] {
    const Value<T> a = p.load<T>(0);
    p.store(2, a + p.load<T>(1));
  });
});

/// Operands: a, b, a + b.
inline constexpr auto kAdd = kAddOf<float>;
inline constexpr auto kAddIntegers = kAddOf<uint32_t>;

/// Operands: x, result.
inline constexpr auto kSoftmax = compile([](Builder& p) {
  const Float top = reduce(p.columns(0, [&] { return running_max(p.load(0)); }));
  const Float share = reciprocal(reduce(p.columns(0, [&] { return running_sum(exp(p.load(0) - top)); })));
  p.columns(0, [&] { p.store(1, exp(p.load(0) - top) * share); });
});

/// Takes a block of columns into each row's maximum, and its sum of exp(x - maximum). Operands: x, maximum, sum.
template <bool kFirst>
inline constexpr auto kSoftmaxStatistics = compile([](Builder& p) {
  const Float block_top = reduce(p.columns(0, [&] { return running_max(p.load(0)); }));
  // The maximum stays finite, or a block of nothing but -inf would take -inf from -inf.
  const Float old_top = kFirst ? p.constant(-__FLT_MAX__) : p.load(1);
  const Float top = max(old_top, block_top);
  p.store(1, top);
  const Float added = reduce(p.columns(0, [&] { return running_sum(exp(p.load(0) - top)); }));
  if (kFirst) {
    p.store(2, added);
  } else {
    const Float decay = exp(old_top - top);
    p.store(2, p.load(2) * decay + added);
  }
});

/// Operands: x, maximum, sum, result.
inline constexpr auto kSoftmaxOutput = compile([](Builder& p) {
  const Float top = p.load(1);
  const Float share = reciprocal(p.load(2));
  p.columns(0, [&] { p.store(3, exp(p.load(0) - top) * share); });
});

/// Of operand 0.
constexpr Float sum_of_squares(Builder& p) {
  return reduce(p.columns(0, [&] {
    const Float x = p.load(0);
    return running_sum(x * x);
  }));
}

/// Parameters: 1 / cols, epsilon.
constexpr Float rms_scale(Builder& p, Float squares) {
  const Float mean = squares * p.parameter(0);
  return rsqrt(mean + p.parameter(1));
}

/// Operand 0 times the scale and operand 1.
constexpr void store_scaled(Builder& p, unsigned result, Float scale) {
  p.columns(0, [&] {
    const Float scaled = p.load(0) * scale;
    p.store(result, scaled * p.load(1));
  });
}

/// Operands: x, gain, result, each row's scale. Parameters: as for rms_scale.
inline constexpr auto kRmsNorm = compile([](Builder& p) {
  const Float scale = rms_scale(p, sum_of_squares(p));
  p.store(3, scale);
  store_scaled(p, 2, scale);
});

/// Takes a block of columns into each row's sum of squares. Operands: x, sum.
template <bool kFirst>
inline constexpr auto kRmsNormStatistics = compile([](Builder& p) {
  const Float added = sum_of_squares(p);
  p.store(1, kFirst ? added : p.load(1) + added);
});

/// Operands: x, gain, result, sum of squares. Parameters: as for rms_scale.
inline constexpr auto kRmsNormOutput = compile([](Builder& p) { store_scaled(p, 2, rms_scale(p, p.load(3))); });

}  // namespace systole::hal::vpu::programs
