#include <cmath>
#include <systole/ptx/arithmetic/vector_loops.hpp>

namespace systole::ptx::arithmetic {
namespace vector_floats {
namespace {

float plus(float a, float b) { return canonical(a + b); }
float minus(float a, float b) { return canonical(a - b); }
float times(float a, float b) { return canonical(a * b); }
float fused(float a, float b, float c) { return canonical(std::fma(a, b, c)); }
float divided(float a, float b) { return canonical(a / b); }
float negated(float a) { return canonical(-a); }
float magnitude(float a) { return canonical(std::abs(a)); }
float with_sign_of(float a, float b) { return std::copysign(b, a); }

/// Of two equals, or-ing prefers -0 and and-ing +0.
float lesser(float a, float b) {
  return canonical(pick(a == b, as_float(raw(a) | raw(b)), pick(b != b, a, pick(a < b, a, b))));
}

float greater(float a, float b) {
  return canonical(pick(a == b, as_float(raw(a) & raw(b)), pick(b != b, a, pick(a > b, a, b))));
}

float plus_flushing(float a, float b) { return flushed(plus(flushed(a), flushed(b))); }
float minus_flushing(float a, float b) { return plus_flushing(a, -b); }
float lesser_flushing(float a, float b) { return lesser(flushed(a), flushed(b)); }
float greater_flushing(float a, float b) { return greater(flushed(a), flushed(b)); }

/// Flushing goes by how a result would round without subnormals, which shows in twice the result. Doubling the lesser
/// factor, and c, can only overflow where the result is far from tiny.
float fused_flushing(float a, float b, float c) {
  a = flushed(a);
  b = flushed(b);
  c = flushed(c);
  const bool a_is_less = std::abs(a) < std::abs(b);
  const float twice = std::fma(2 * pick(a_is_less, a, b), pick(a_is_less, b, a), 2 * c);
  const float result = fused(a, b, c);
  return flushed(pick(std::abs(twice) < 0x1p-125F, std::copysign(0.0F, result), result));
}

float times_flushing(float a, float b) { return fused_flushing(a, b, -0.0F); }

float reciprocal(float a) { return canonical(1 / a); }
float square_root(float a) { return a >= 0 ? std::sqrt(a) : as_float(kFloatNan); }

template <float (*kFunction)(float)>
float flushing(float a) {
  return flushed(canonical(kFunction(flushed(a))));
}

template <float (*kFunction)(float)>
float keeping(float a) {
  return canonical(kFunction(a));
}

float fast_divided(float a, float b) { return canonical(fast_quotient(a, b)); }
float fast_divided_flushing(float a, float b) { return flushed(fast_divided(flushed(a), flushed(b))); }

/// Gives a NaN result an input's payload, chosen alike on every host.
double with_payload(double result, double a, double b, double c) {
  const auto nan_or = [](double value, std::uint64_t bits, std::uint64_t otherwise) {
    return otherwise ^ ((bits ^ otherwise) & (0 - static_cast<std::uint64_t>(value != value)));
  };
  const std::uint64_t nan = nan_or(b, word_of(b), nan_or(c, word_of(c), nan_or(a, word_of(a), kDoubleNan)));
  return std::bit_cast<double>(nan_or(result, nan | kQuietBit, word_of(result)));
}

double plus_double(double a, double b) { return with_payload(a + b, a, b, 0); }
double minus_double(double a, double b) { return with_payload(a - b, a, b, 0); }
double times_double(double a, double b) { return with_payload(a * b, a, b, 0); }
double divided_double(double a, double b) { return with_payload(a / b, a, b, 0); }
double fused_double(double a, double b, double c) { return with_payload(std::fma(a, b, c), a, b, c); }

constexpr std::array kForms{
    form<plus>("add{,.rn}.f32"),
    form<minus>("sub{,.rn}.f32"),
    form<times>("mul{,.rn}.f32"),
    form<fused>("{fma,mad}.rn.f32"),
    form<divided>("div.{rn,full}.f32"),
    form<negated>("neg.f32"),
    form<magnitude>("abs.f32"),
    form<with_sign_of>("copysign.f32"),
    form<lesser>("min.f32"),
    form<greater>("max.f32"),
    form<in_relation<float>>("setp.{eq,ne,lt,le,gt,ge}{,u}.f32"),

    form<plus_flushing>("add{,.rn}.ftz.f32"),
    form<minus_flushing>("sub{,.rn}.ftz.f32"),
    form<times_flushing>("mul{,.rn}.ftz.f32"),
    form<fused_flushing>("{fma,mad}.rn.ftz.f32"),
    form<lesser_flushing>("min.ftz.f32"),
    form<greater_flushing>("max.ftz.f32"),

    form<reciprocal>("rcp.{rn,approx}.f32"),
    form<flushing<reciprocal>>("rcp.approx.ftz.f32"),
    form<square_root>("sqrt.{rn,approx}.f32"),
    form<flushing<square_root>>("sqrt.{rn,approx}.ftz.f32"),
    form<keeping<reciprocal_root>>("rsqrt.approx.f32"),
    form<flushing<reciprocal_root>>("rsqrt.approx.ftz.f32"),
    form<fast_divided>("div.approx.f32"),
    form<fast_divided_flushing>("div.approx.ftz.f32"),
    form<keeping<power_of_two>>("ex2.approx.f32"),
    form<normal_power_of_two>("ex2.approx.ftz.f32"),
    form<keeping<hyperbolic_tangent>>("tanh.approx.f32"),

    form<plus_double>("add{,.rn}.f64"),
    form<minus_double>("sub{,.rn}.f64"),
    form<times_double>("mul{,.rn}.f64"),
    form<divided_double>("div.rn.f64"),
    form<fused_double>("{fma,mad}.rn.f64"),
    form<in_relation<double>>("setp.{eq,ne,lt,le,gt,ge}{,u}.f64"),
};

}  // namespace
}  // namespace vector_floats

std::span<const VectorForm> float_vector_forms() { return vector_floats::kForms; }

}  // namespace systole::ptx::arithmetic
