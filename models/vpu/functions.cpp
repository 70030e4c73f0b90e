// Transcendental functions, from operations that IEEE 754 defines to the bit. The two that attention leans on work in
// f32. The others sum their Taylor series in f64, and so are as good as rounded once.
#include <array>
#include <limits>
#include <numbers>
#include <systole/numerics/simd_targets.hpp>
#include <systole/vpu/lanes.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "systole/vpu/functions.cpp"
#include <hwy/foreach_target.h>

#include <systole/numerics/simd_inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace systole::HWY_NAMESPACE {
namespace {

using hal::vpu::Op;
using std::numbers::ln2;
using std::numbers::log2e;
using std::numbers::pi;
using vpu::Kernel;
using vpu::Source;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Coefficients from the first, 1, and the ratio of coefficient n to the one before.
template <std::size_t kTerms, class Ratio>
constexpr std::array<double, kTerms> series(Ratio ratio) {
  std::array<double, kTerms> terms{1};
  for (std::size_t n = 1; n < kTerms; ++n) {
    terms[n] = terms[n - 1] * ratio(static_cast<double>(n));
  }
  return terms;
}

constexpr auto kExp = series<8>([](double n) { return 1 / n; });
constexpr auto kExpm1 = series<11>([](double n) { return 1 / (n + 1); });
constexpr auto kAtanh = series<8>([](double n) { return (2 * n - 1) / (2 * n + 1); });
constexpr auto kSin = series<8>([](double n) { return -1 / (2 * n * (2 * n + 1)); });
constexpr auto kErf = series<48>([](double n) { return 2 / (2 * n + 1); });

constexpr Floats kDf;
constexpr hn::RebindToSigned<Floats> kDi;
constexpr hn::RebindToUnsigned<Floats> kDu;
using F = hn::Vec<Floats>;

/// e^x, or 2^x.
template <bool kNatural>
HWY_INLINE F exponential(F x) {
  // Lanes whose result is 0 sit the sum out, as underflow is slow on many hosts and masked scores are common.
  const auto vanishes = hn::Lt(x, hn::Set(kDf, kNatural ? -104.0F : -150.0F));
  const F most = hn::Set(kDf, kNatural ? 89.0F : 129.0F);
  x = hn::IfThenZeroElse(vanishes, hn::IfThenElse(hn::Gt(x, most), most, x));
  const F anchor = hn::Set(kDf, 0x1.8p23F);
  const F anchored = fused(kDf, x, hn::Set(kDf, kNatural ? static_cast<float>(log2e) : 1.0F), anchor);
  const F whole = hn::Sub(anchored, anchor);
  F rest;
  if constexpr (kNatural) {
    constexpr auto kHigh = static_cast<float>(ln2);
    rest = fused(kDf, whole, hn::Set(kDf, static_cast<float>(kHigh - ln2)), fused(kDf, whole, hn::Set(kDf, -kHigh), x));
  } else {
    rest = hn::Mul(hn::Sub(x, whole), hn::Set(kDf, static_cast<float>(ln2)));
  }
  F sum = hn::Set(kDf, static_cast<float>(kExp.back()));
#pragma GCC unroll 8
  for (std::size_t n = 2; n <= kExp.size(); ++n) {
    sum = fused(kDf, sum, rest, hn::Set(kDf, static_cast<float>(kExp[kExp.size() - n])));
  }
  // In two halves, as 2^whole may itself be out of range.
  const auto biased = hn::Sub(hn::BitCast(kDi, anchored), hn::Sub(hn::BitCast(kDi, anchor), hn::Set(kDi, 254)));
  const auto half = hn::ShiftRight<1>(biased);
  sum = hn::Mul(sum, hn::BitCast(kDf, hn::ShiftLeft<23>(half)));
  return hn::IfThenZeroElse(vanishes, hn::Mul(sum, hn::BitCast(kDf, hn::ShiftLeft<23>(hn::Sub(biased, half)))));
}

template <bool kNatural>
void exponentials(std::uint32_t* out, const Source* sources, std::size_t count) {
  const Source a = sources[0];
  for (std::size_t i = 0; i < count; i += kLanes) {
    const F x = hn::BitCast(kDf, hn::LoadU(kDu, a.words + (i & a.mask)));
    hn::StoreU(hn::BitCast(kDu, exponential<kNatural>(x)), kDu, out + i);
  }
}

constexpr hn::CappedTag<double, 8> kDd;
constexpr hn::RebindToUnsigned<decltype(kDd)> kDw;
using D = hn::Vec<decltype(kDd)>;

HWY_INLINE D all(double value) { return hn::Set(kDd, value); }
HWY_INLINE D magnitude(D x) { return hn::AndNot(hn::SignBit(kDd), x); }
HWY_INLINE D capped(D x, double most) {
  return hn::IfThenElse(hn::Gt(magnitude(x), all(most)), hn::CopySign(all(most), x), x);
}
HWY_INLINE auto has_sign(D x) { return hn::Lt(hn::CopySign(all(1), x), all(0)); }

/// Added to a number, this rounds it to a whole one, which then stands in the low bits.
constexpr double kAnchor = 0x1.8p52;

template <std::size_t kTerms>
HWY_INLINE D sum_of(const std::array<double, kTerms>& terms, D x) {
  D sum = all(terms.back());
  for (std::size_t n = kTerms - 1; n-- > 0;) {
    sum = sum * x + all(terms[n]);
  }
  return sum;
}

/// e^x - less.
HWY_INLINE D exp_less(D x, double less) {
  x = capped(x, 200);
  const D anchored = x * all(log2e) + all(kAnchor);
  const D rest = x - (anchored - all(kAnchor)) * all(ln2);
  const D scale = hn::BitCast(kDd, hn::ShiftLeft<52>(hn::BitCast(kDw, anchored) + hn::Set(kDw, 1023)));
  return scale * (rest * sum_of(kExpm1, rest)) + (scale - all(less));
}

D exp_minus_one(D x) { return hn::CopySign(exp_less(x, 1), x); }
D logistic(D x) { return all(1) / (all(1) + exp_less(all(0) - x, 0)); }
D inverse_root(D x) { return all(1) / hn::Sqrt(x); }

D hyperbolic_tangent(D x) {
  const D grown = exp_less(magnitude(x + x), 1);
  return hn::CopySign(grown / (grown + all(2)), x);
}

/// x is 2^e m with m within a factor sqrt(2) of 1, and log m = 2 atanh((m - 1) / (m + 1)).
D logarithm(D x) {
  constexpr std::uint64_t kOne = 0x3ff0'0000'0000'0000;
  constexpr std::uint64_t kRootOfHalf = 0x3fe6'a09e'667f'3bcd;
  const auto bits = hn::BitCast(kDw, x);
  const auto biased = hn::ShiftRight<52>(bits + hn::Set(kDw, kOne - kRootOfHalf));
  const D m = hn::BitCast(kDd, bits - hn::ShiftLeft<52>(biased) + hn::Set(kDw, kOne));
  const D e = hn::Or(hn::BitCast(kDd, biased), all(kAnchor)) - all(kAnchor + 1023);
  const D s = (m - all(1)) / (m + all(1));
  const D finite = e * all(ln2) + (s + s) * sum_of(kAtanh, s * s);
  const D positive = hn::IfThenElse(hn::Eq(x, all(kInfinity)), x, finite);
  return hn::IfThenElse(hn::Gt(x, all(0)), positive, hn::IfThenElse(hn::Eq(x, all(0)), all(-kInfinity), all(kNan)));
}

D binary_logarithm(D x) { return logarithm(x) * all(log2e); }
D log_of_one_plus(D x) {
  return hn::IfThenElse(hn::Lt(magnitude(x), all(1e-5)), x * (all(1) - x * all(0.5)), logarithm(all(1) + x));
}

D cube_root(D x) {
  const D root = hn::CopySign(exp_less(logarithm(magnitude(x)) / all(3), 0), x);
  return hn::IfThenElse(hn::Eq(magnitude(x), all(kInfinity)), x, root);
}

/// Abramowitz and Stegun 7.1.6, whose terms are all positive. From 4 on, erf rounds to 1.
D error_function(D x) {
  x = capped(x, 4);
  return all(2 * std::numbers::inv_sqrtpi) * x * exp_less(all(0) - x * x, 0) * sum_of(kErf, x * x);
}

/// sin(x + pi * shift). The first part of pi has 25 bits, so its multiples are exact up to 2^27.
HWY_INLINE D shifted_sine(D x, double shift) {
  const D anchored = x * all(1 / pi) + all(shift) + all(kAnchor);
  const D turns = anchored - all(kAnchor) - all(shift);
  const D rest = x - turns * all(0x1.921fb5p1) - turns * all(0x1.110b4611a6263p-25);
  const D near = capped(rest, 2);
  return hn::Xor(near * sum_of(kSin, near * near), hn::BitCast(kDd, hn::ShiftLeft<63>(hn::BitCast(kDw, anchored))));
}

D sine(D x) { return shifted_sine(x, 0); }
D cosine(D x) { return shifted_sine(x, 0.5); }
D tangent(D x) { return sine(x) / cosine(x); }

/// With the special cases of C's pow.
D power(D x, D y) {
  const D size = capped(magnitude(y), 0x1p30);
  const D anchored = size + all(kAnchor);
  const D odd = hn::BitCast(kDd, hn::ShiftLeft<63>(hn::BitCast(kDw, anchored)));
  const D positive = hn::IfThenElse(hn::Eq(magnitude(x), all(1)), all(1), exp_less(y * logarithm(magnitude(x)), 0));
  const D fractional = hn::IfThenElse(hn::And(hn::Lt(x, all(0)), hn::Gt(x, all(-kInfinity))), all(kNan), positive);
  const D result =
      hn::IfThenElse(hn::Eq(anchored - all(kAnchor), size), hn::Xor(positive, hn::And(odd, x)), fractional);
  return hn::IfThenElse(hn::Eq(y, all(0)), all(1), result);
}

D angle(D y, D x) {
  // Infinities and pairs of zeros become numbers, beyond f32's range, that point the same way.
  const D rise = magnitude(capped(y, 1e100));
  const D run = magnitude(capped(x, 1e100)) + all(1e-200);
  const auto steep = hn::Gt(rise, run);
  D t = hn::IfThenElse(steep, run / rise, rise / run);
  for (int halving = 0; halving < 2; ++halving) {
    t = t / (all(1) + hn::Sqrt(all(1) + t * t));
  }
  D turn = all(4) * t * sum_of(kAtanh, all(0) - t * t);
  turn = hn::IfThenElse(steep, all(pi / 2) - turn, turn);
  turn = hn::IfThenElse(has_sign(x), all(pi) - turn, turn);
  // Against an infinite x, any finite y is no angle at all.
  const auto flat = hn::And(hn::Eq(x, all(kInfinity)), hn::Lt(magnitude(y), x));
  return hn::CopySign(hn::IfThenZeroElse(flat, turn), y);
}

template <auto kFunction>
HWY_FLATTEN void doubles(std::uint32_t* out, const Source* sources, std::size_t count) {
  constexpr hn::Rebind<float, decltype(kDd)> kNarrow;
  constexpr hn::Rebind<std::uint32_t, decltype(kDd)> kWords;
  for (std::size_t i = 0; i < count; i += hn::Lanes(kDd)) {
    const D x = hn::PromoteTo(kDd, hn::BitCast(kNarrow, hn::LoadU(kWords, sources[0].words + (i & sources[0].mask))));
    D result;
    if constexpr (std::is_same_v<decltype(kFunction), D (*)(D)>) {
      result = kFunction(x);
    } else {
      result = kFunction(
          x, hn::PromoteTo(kDd, hn::BitCast(kNarrow, hn::LoadU(kWords, sources[1].words + (i & sources[1].mask)))));
    }
    // Highway's portable target saturates as it narrows, even from infinity. Doubling restores the overflow.
    const D boost = hn::IfThenElse(hn::Ge(magnitude(result), all(0x1.ffffffp127)), all(2), all(1));
    hn::StoreU(hn::BitCast(kWords, hn::DemoteTo(kNarrow, result) * hn::DemoteTo(kNarrow, boost)), kWords, out + i);
  }
}

constexpr std::pair<Op, Kernel> kKernels[]{
    {Op::kExp, exponentials<true>},
    {Op::kExp2, exponentials<false>},
    {Op::kRsqrt, doubles<inverse_root>},
    {Op::kCbrt, doubles<cube_root>},
    {Op::kExpm1, doubles<exp_minus_one>},
    {Op::kLog, doubles<logarithm>},
    {Op::kLog2, doubles<binary_logarithm>},
    {Op::kLog1p, doubles<log_of_one_plus>},
    {Op::kPow, doubles<power>},
    {Op::kTanh, doubles<hyperbolic_tangent>},
    {Op::kLogistic, doubles<logistic>},
    {Op::kErf, doubles<error_function>},
    {Op::kSin, doubles<sine>},
    {Op::kCos, doubles<cosine>},
    {Op::kTan, doubles<tangent>},
    {Op::kAtan2, doubles<angle>},
};

Kernel find_function(Op op) {
  for (const auto& [its, kernel] : kKernels) {
    if (its == op) {
      return kernel;
    }
  }
  return nullptr;
}

}  // namespace
}  // namespace systole::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace systole {

HWY_EXPORT(find_function);

vpu::Kernel vpu::function_kernel(hal::vpu::Op op) { return HWY_DYNAMIC_DISPATCH(find_function)(op); }

}  // namespace systole
#endif
