#include <initializer_list>
#include <limits>
#include <numbers>
#include <systole/compiler/stablehlo/numbers/functions.hpp>

// "A&S" is Abramowitz and Stegun, Handbook of Mathematical Functions.
namespace systole::compiler::stablehlo::functions {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();
constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();
constexpr double kPi = std::numbers::pi;

/// Beyond it, 1 + x² is x², which may overflow.
constexpr double kHuge = 1e9;

/// The asymptotic series of the gamma functions are good to f32 from here.
constexpr int kGammaShift = 6;

Lanes size_of(const Lanes& x) { return lanes_of(ScalarOp::kAbs, x); }
Lanes root(const Lanes& x) { return lanes_of(ScalarOp::kSqrt, x); }
Lanes exp(const Lanes& x) { return lanes_of(ScalarOp::kExp, x); }
Lanes log(const Lanes& x) { return lanes_of(ScalarOp::kLog, x); }
Lanes log1p(const Lanes& x) { return lanes_of(ScalarOp::kLog1p, x); }

/// Highest power first.
Lanes polynomial(const Lanes& x, std::initializer_list<double> coefficients) {
  Lanes sum(DataType::kF32, *coefficients.begin());
  for (const double coefficient : std::span(coefficients).subspan(1)) {
    sum = sum * x + coefficient;
  }
  return sum;
}

/// π times the distance from the nearest integer, which is exact before it is scaled.
Lanes angle_of(const Lanes& x) { return (x - lanes_of(ScalarOp::kRoundEven, x)) * kPi; }

}  // namespace

Lanes round_away(const Lanes& x) {
  const Lanes whole = lanes_of(ScalarOp::kTrunc, x);
  return where(size_of(x - whole) >= 0.5, whole + with_sign(1, x), whole);
}

Lanes asin(const Lanes& x) { return lanes_of(ScalarOp::kAtan2, x, root((1 - x) * (1 + x))); }
Lanes acos(const Lanes& x) { return lanes_of(ScalarOp::kAtan2, root((1 - x) * (1 + x)), x); }
Lanes atan(const Lanes& x) { return lanes_of(ScalarOp::kAtan2, x, 1); }

Lanes sinh(const Lanes& x) {
  const Lanes less_one = lanes_of(ScalarOp::kExpm1, size_of(x));
  const Lanes half_way = exp(size_of(x) * 0.5);
  return with_sign(where(size_of(x) < 20, (less_one + less_one / (less_one + 1)) * 0.5, half_way * 0.5 * half_way), x);
}

Lanes cosh(const Lanes& x) {
  const Lanes half_way = exp(size_of(x) * 0.5);
  const Lanes half = half_way * 0.5 * half_way;
  return half + 0.25 / half;
}

Lanes asinh(const Lanes& x) {
  const Lanes a = size_of(x);
  return with_sign(where(a < kHuge, log1p(a + a * a / (1 + root(1 + a * a))), log(a) + std::numbers::ln2), x);
}

Lanes acosh(const Lanes& x) {
  const Lanes near = log1p(x - 1 + root((x - 1) * (x + 1)));
  return where(x < 1, kNotANumber, where(x < kHuge, near, log(x) + std::numbers::ln2));
}

Lanes atanh(const Lanes& x) { return (log1p(x) - log1p(-x)) * 0.5; }

/// The coefficients are a Chebyshev fit with a relative error of 1.2e-7 (Press et al., Numerical Recipes, 6.2).
Lanes erfc(const Lanes& x) {
  const Lanes t = 2 / (2 + size_of(x));
  const Lanes fit = polynomial(t, {0.17087277, -0.82215223, 1.48851587, -1.13520398, 0.27886807, -0.18628806,
                                   0.09678418, 0.37409196, 1.00002368, -1.26551223});
  const Lanes tail = t * exp(fit - x * x);
  return where(x < 0, 2 - tail, tail);
}

/// The coefficients are from Giles, "Approximating the erfinv function" (2010).
Lanes erf_inv(const Lanes& x) {
  const Lanes w = -log1p(-(x * x));
  const Lanes middle = polynomial(w - 2.5, {2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06,
                                            0.00021858087, -0.00125372503, -0.00417768164, 0.246640727, 1.50140941});
  const Lanes tail = polynomial(root(w) - 3, {-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844,
                                              0.00573950773, -0.0076224613, 0.00943887047, 1.00167406, 2.83297682});
  return where(equal(size_of(x), 1), kInfinite, where(w < 5, middle, tail)) * x;
}

/// Stirling's series (A&S 6.1.41), after the recurrence and the reflection (6.1.15, 6.1.17).
Lanes lgamma(const Lanes& x) {
  const Lanes y = where(x < 0, 1 - x, x);
  Lanes product = y;
  for (int i = 1; i < kGammaShift; ++i) {
    product = product * (y + i);
  }
  const Lanes z = where(y < kGammaShift, y + kGammaShift, y);
  const Lanes series = polynomial(1 / (z * z), {1.0 / 1260, -1.0 / 360, 1.0 / 12}) / z;
  const Lanes stirling = (z - 0.5) * (log(z) - 1) + (series + 0.41893853320467274);  // ln(2π)/2 - 1/2
  const Lanes direct = stirling - log(where(y < kGammaShift, product, 1));
  const Lanes value = where(x < 0, log(kPi / size_of(lanes_of(ScalarOp::kSin, angle_of(x)))) - direct, direct);
  return where(equal(size_of(x), kInfinite), kInfinite, where(equal(x, 1) | equal(x, 2), 0, value));
}

/// A&S 6.3.18, after the recurrence and the reflection (6.3.5, 6.3.7).
Lanes digamma(const Lanes& x) {
  const Lanes y = where(x < 0, 1 - x, x);
  const Lanes z = y + kGammaShift;
  Lanes sum = log(z) - 0.5 / z - polynomial(1 / (z * z), {1.0 / 252, -1.0 / 120, 1.0 / 12, 0});
  for (int i = kGammaShift - 1; i >= 0; --i) {
    sum = sum - 1 / (y + i);
  }
  const Lanes reflected = sum - kPi / lanes_of(ScalarOp::kTan, angle_of(x));
  return where(x > 0, sum, where(equal(angle_of(x), 0), kNotANumber, reflected));
}

/// Hurwitz's, as a few terms and the Euler-Maclaurin sum of the rest (A&S 23.1.30).
Lanes zeta(const Lanes& x, const Lanes& q) {
  constexpr int kTerms = 9;
  const Lanes a = q + kTerms;
  Lanes rising = x / a;
  Lanes rest = a / (x - 1) + 0.5;
  int order = 1;
  for (const double bernoulli : {1.0 / 12, -1.0 / 720, 1.0 / 30240, -1.0 / 1209600}) {
    rest = rest + rising * bernoulli;
    rising = rising * (x + order) * (x + (order + 1)) / (a * a);
    order += 2;
  }
  Lanes sum = rest * lanes_of(ScalarOp::kPow, a, -x);
  for (int i = kTerms - 1; i >= 0; --i) {
    sum = sum + lanes_of(ScalarOp::kPow, q + i, -x);
  }
  return where(x < 1, kNotANumber, sum);
}

/// A&S 6.4.10.
Lanes polygamma(const Lanes& n, const Lanes& x) {
  const Lanes size = exp(lgamma(n + 1)) * zeta(n + 1, x);
  const Lanes value = where(equal(n, 0), digamma(x), where(equal(lanes_of(ScalarOp::kRem, n, 2), 0), -size, size));
  return where((n < 0) | unequal(n, lanes_of(ScalarOp::kFloor, n)), kNotANumber, value);
}

/// The power series (A&S 9.6.10) and the asymptotic one (9.7.1).
Lanes bessel_i1e(const Lanes& x) {
  const Lanes a = size_of(x);
  const Lanes quarter_square = a * a * 0.25;
  Lanes near(DataType::kF32, 1);
  for (int k = 18; k > 0; --k) {
    near = 1 + near * quarter_square * (1.0 / (k * (k + 1)));
  }
  Lanes far(DataType::kF32, 1);
  for (int k = 8; k > 0; --k) {
    far = 1 + far * (1 / a) * (((2 * k - 1) * (2 * k - 1) - 4) / (8.0 * k));
  }
  return with_sign(where(a < 10, near * a * 0.5 * exp(-a), far / root(a * (2 * kPi))), x);
}

}  // namespace systole::compiler::stablehlo::functions
