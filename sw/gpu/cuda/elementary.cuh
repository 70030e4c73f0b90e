#pragma once

// Elementary functions, from their series. Part of math.cuh, which includes it last.
namespace systole::gpu {

/// The sum of coefficient(i) * x^i for i below `Terms`.
template <int Terms, class T, class Coefficient>
SYSTOLE_DEVICE T series(T x, Coefficient coefficient) {
  T sum = 0;
#pragma unroll
  for (int i = Terms - 1; i >= 0; --i) {
    sum = fma(sum, x, static_cast<T>(coefficient(i)));
  }
  return sum;
}

constexpr double factorial(int n) {
  double product = 1;
#pragma unroll
  for (int i = 2; i <= 20; ++i) {
    product *= i <= n ? i : 1;
  }
  return product;
}

/// ln((1 + s) / (1 - s)), for |s| up to 0.18.
template <class T>
SYSTOLE_DEVICE T twice_atanh(T s) {
  return s * series < sizeof(T) == 4 ? 5 : 11 > (s * s, [](int i) { return 2.0 / (2 * i + 1); });
}

/// `Bits` is the signed integer as wide as T, and `Fraction` the number of T's bits below its exponent.
template <class Bits, int Fraction, class T>
SYSTOLE_DEVICE T logarithm(T x) {
  const bool tiny = x < (sizeof(T) == 4 ? T(FLT_MIN) : T(DBL_MIN));
  const Bits bits = bit_cast<Bits>(tiny ? x * T(0x1p60) : x);
  const Bits exponent = (bits - bit_cast<Bits>(T(M_SQRT1_2))) >> Fraction;
  const T near_one = bit_cast<T>(bits - (exponent << Fraction));
  const T result = fma(T(exponent - (tiny ? 60 : 0)), T(M_LN2), twice_atanh((near_one - 1) / (near_one + 1)));
  if (x > 0 && x < T(INFINITY)) {
    return result;
  }
  return x == 0 ? T(-INFINITY) : (x < 0 ? T(NAN) : x);
}

/// sin(x + quarters * pi / 2), for |x| up to 2^30.
template <class T>
SYSTOLE_DEVICE T sine(T x, int quarters) {
  constexpr int kTerms = sizeof(T) == 4 ? 5 : 9;
  const double turns = rint(x * (2 / M_PI));
  const T r = T(fma(turns, -6.123233995736766e-17, fma(turns, -M_PI / 2, double(x))));
  const int quarter = static_cast<int>(turns) + quarters;
  const T value = (quarter & 1) != 0 ? series<kTerms + 1>(-r * r, [](int i) { return 1 / factorial(2 * i); })
                                     : r * series<kTerms>(-r * r, [](int i) { return 1 / factorial(2 * i + 1); });
  return fabs(x) <= T(0x1p30) ? ((quarter & 2) != 0 ? -value : value) : T(NAN);
}

}  // namespace systole::gpu

SYSTOLE_DEVICE float expf(float x) {
  constexpr float kHigh = float(M_LOG2E);
  constexpr float kLow = float(M_LOG2E - kHigh);
  const float bounded = fabsf(x) > 200 ? copysignf(200, x) : x;
  const float power = __fmul_rn(bounded, kHigh);
  const float lost = fmaf(bounded, kLow, fmaf(bounded, kHigh, -power));
  return exp2f(power) * fmaf(lost, float(M_LN2), 1);
}

SYSTOLE_DEVICE double exp(double x) {
  using namespace systole::gpu;
  const double bounded = fabs(x) > 800 ? copysign(800.0, x) : x;
  const double twos = rint(bounded * M_LOG2E);
  const double rest = fma(twos, -2.3190468138462996e-17, fma(twos, -M_LN2, bounded));
  const auto power = [](long long exponent) { return bit_cast<double>((exponent + 1023) << 52); };
  const long long whole = __nvvm_d2i_rn(twos);
  return series<14>(rest, [](int i) { return 1 / factorial(i); }) * power(whole / 2) * power(whole - whole / 2);
}

SYSTOLE_DEVICE float expm1f(float x) {
  using namespace systole::gpu;
  return fabsf(x) < 0.5F ? x * series<8>(x, [](int i) { return 1 / factorial(i + 1); }) : expf(x) - 1;
}

SYSTOLE_DEVICE float logf(float x) { return systole::gpu::logarithm<int, 23>(x); }
SYSTOLE_DEVICE double log(double x) { return systole::gpu::logarithm<long long, 52>(x); }
SYSTOLE_DEVICE float log2f(float x) { return logf(x) * float(M_LOG2E); }
SYSTOLE_DEVICE float log10f(float x) { return logf(x) * 0.434294482F; }
SYSTOLE_DEVICE float log1pf(float x) { return fabsf(x) < 0.29F ? systole::gpu::twice_atanh(x / (2 + x)) : logf(1 + x); }
SYSTOLE_DEVICE float sinf(float x) { return systole::gpu::sine(x, 0); }
SYSTOLE_DEVICE float cosf(float x) { return systole::gpu::sine(x, 1); }
SYSTOLE_DEVICE double sin(double x) { return systole::gpu::sine(x, 0); }
SYSTOLE_DEVICE double cos(double x) { return systole::gpu::sine(x, 1); }
SYSTOLE_DEVICE float tanf(float x) { return sinf(x) / cosf(x); }

SYSTOLE_DEVICE void sincosf(float x, float* sine, float* cosine) {
  *sine = sinf(x);
  *cosine = cosf(x);
}

SYSTOLE_DEVICE float tanhf(float x) {
  const float less_one = expm1f(-2 * fabsf(x));
  return copysignf(less_one / (less_one + 2), x);
}

SYSTOLE_DEVICE double pow(double x, double y) {
  if (y == 0 || x == 1 || (x == -1 && isinf(y))) {
    return 1;
  }
  const double size = exp(y * log(fabs(x)));
  if (y != rint(y)) {
    return x < 0 && !isinf(x) ? NAN : size;
  }
  return y / 2 != rint(y / 2) ? copysign(size, x) : size;
}

SYSTOLE_DEVICE float powf(float x, float y) { return float(pow(double(x), double(y))); }

/// Above 1 it is formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7.
SYSTOLE_DEVICE float erff(float x) {
  using namespace systole::gpu;
  if (fabsf(x) < 1) {
    return x * series<11>(-x * x, [](int i) { return 1.1283791670955126 / (factorial(i) * (2 * i + 1)); });
  }
  const float t = 1 / fmaf(0.3275911F, fabsf(x), 1);
  const float tail =
      t * (0.254829592F + t * (-0.284496736F + t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F))));
  return copysignf(1 - tail * expf(-x * x), x);
}

SYSTOLE_DEVICE float exp(float x) { return expf(x); }
SYSTOLE_DEVICE float log(float x) { return logf(x); }
SYSTOLE_DEVICE float sin(float x) { return sinf(x); }
SYSTOLE_DEVICE float cos(float x) { return cosf(x); }
SYSTOLE_DEVICE float tanh(float x) { return tanhf(x); }
SYSTOLE_DEVICE float erf(float x) { return erff(x); }
