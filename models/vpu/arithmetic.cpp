#include <bit>
#include <cmath>
#include <systole/numerics/simd_targets.hpp>
#include <systole/vpu/lanes.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "systole/vpu/arithmetic.cpp"
#include <hwy/foreach_target.h>

#include <systole/numerics/simd_inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace systole::HWY_NAMESPACE {
namespace {

using hal::vpu::Op;
using vpu::Kernel;
using vpu::Source;

constexpr Floats kDf;
constexpr hn::RebindToSigned<Floats> kDi;
constexpr hn::RebindToUnsigned<Floats> kDu;
using F = hn::Vec<Floats>;
using I = hn::Vec<decltype(kDi)>;
using U = hn::Vec<decltype(kDu)>;

template <class V>
HWY_INLINE V fetch(Source source, std::size_t i) {
  return hn::BitCast(hn::DFromV<V>{}, hn::LoadU(kDu, source.words + (i & source.mask)));
}

template <class R, class... V, std::size_t... kIndex>
HWY_INLINE void map(R (*function)(V...), std::uint32_t* out, const Source* sources, std::size_t count,
                    std::index_sequence<kIndex...> /*indices*/) {
  const Source copies[]{sources[kIndex]...};
  for (std::size_t i = 0; i < count; i += kLanes) {
    hn::StoreU(hn::BitCast(kDu, function(fetch<V>(copies[kIndex], i)...)), kDu, out + i);
  }
}

template <auto kFunction, std::size_t kSources = 2>
HWY_FLATTEN void vectors(std::uint32_t* out, const Source* sources, std::size_t count) {
  map(kFunction, out, sources, count, std::make_index_sequence<kSources>{});
}

/// For what Highway has no instruction for.
template <auto kFunction, std::size_t kSources = 2>
void scalars(std::uint32_t* out, const Source* sources, std::size_t count) {
  const Source a = sources[0];
  const Source b = sources[kSources - 1];
  for (std::size_t i = 0; i < count; ++i) {
    out[i] = kFunction(a.words[i & a.mask], b.words[i & b.mask]);
  }
}

template <class Mask>
HWY_INLINE U truth(Mask mask) {
  return hn::IfThenElseZero(hn::RebindMask(kDu, mask), hn::Set(kDu, 1));
}

HWY_INLINE F nan() { return hn::BitCast(kDf, hn::Set(kDu, 0x7fc0'0000)); }

template <class V>
V add(V a, V b) {
  return hn::Add(a, b);
}
template <class V>
V subtract(V a, V b) {
  return hn::Sub(a, b);
}
template <class V>
V multiply(V a, V b) {
  return hn::Mul(a, b);
}
template <class V>
V larger(V a, V b) {
  return hn::Max(a, b);
}
template <class V>
V smaller(V a, V b) {
  return hn::Min(a, b);
}
template <class V>
U equal(V a, V b) {
  return truth(hn::Eq(a, b));
}
template <class V>
U unequal(V a, V b) {
  return truth(hn::Not(hn::Eq(a, b)));
}
template <class V>
U less(V a, V b) {
  return truth(hn::Lt(a, b));
}
template <class V>
U at_most(V a, V b) {
  return truth(hn::Not(hn::Lt(b, a)));
}

U choose(U mask, U yes, U no) { return hn::IfThenElse(hn::Eq(mask, hn::Zero(kDu)), no, yes); }
U bit_and(U a, U b) { return hn::And(a, b); }
U bit_or(U a, U b) { return hn::Or(a, b); }
U bit_xor(U a, U b) { return hn::Xor(a, b); }

HWY_INLINE auto in_word(U by) { return hn::Lt(by, hn::Set(kDu, 32)); }
HWY_INLINE U capped(U by) { return hn::Min(by, hn::Set(kDu, 31)); }
U shift_left(U a, U by) { return hn::IfThenElseZero(in_word(by), hn::Shl(a, capped(by))); }
U shift_right(U a, U by) { return hn::IfThenElseZero(in_word(by), hn::Shr(a, capped(by))); }
U shift_signed(I a, U by) {
  const U sign = hn::BitCast(kDu, hn::BroadcastSignBit(a));
  return hn::Xor(sign, shift_right(hn::Xor(sign, hn::BitCast(kDu, a)), by));
}
U ones(U a) { return hn::PopulationCount(a); }

// As IEEE 754's maximum and minimum: a NaN wins, and -0 is below +0.
F maximum(F a, F b) {
  const F ordered = hn::IfThenElse(hn::Gt(a, b), a, hn::IfThenElse(hn::Lt(a, b), b, nan()));
  return hn::IfThenElse(hn::Eq(a, b), hn::And(a, b), ordered);
}
F minimum(F a, F b) {
  const F ordered = hn::IfThenElse(hn::Lt(a, b), a, hn::IfThenElse(hn::Gt(a, b), b, nan()));
  return hn::IfThenElse(hn::Eq(a, b), hn::Or(a, b), ordered);
}

F canonical(F a) { return hn::IfThenElse(hn::IsNaN(a), nan(), a); }
U real_at_most(F a, F b) { return truth(hn::Le(a, b)); }
F negate(F a) { return hn::Xor(a, hn::SignBit(kDf)); }
F magnitude(F a) { return hn::AndNot(hn::SignBit(kDf), a); }
F copy_sign(F a, F b) { return hn::CopySign(a, canonical(b)); }
F divide(F a, F b) { return hn::Div(a, b); }
F reciprocal(F a) { return hn::Div(hn::Set(kDf, 1), a); }
F root(F a) { return hn::Sqrt(a); }

/// Adding 2^23 leaves no fraction bits.
F nearest(F a) {
  const F big = hn::Set(kDf, 0x1p23F);
  return hn::IfThenElse(hn::Lt(magnitude(a), big), hn::CopySign(hn::Sub(hn::Add(magnitude(a), big), big), a), a);
}
F down(F a) {
  const F near = nearest(a);
  return hn::IfThenElse(hn::Gt(near, a), hn::Sub(near, hn::Set(kDf, 1)), near);
}
F up(F a) { return negate(down(negate(a))); }
F inward(F a) { return hn::CopySign(down(magnitude(a)), a); }

U to_bf16(F a) { return hn::ShiftLeft<16>(shift_rounding<16>(kDu, hn::BitCast(kDu, canonical(a)))); }
F from_signed(I a) { return hn::ConvertTo(kDf, a); }
F from_unsigned(U a) {
  const F high = from_signed(hn::BitCast(kDi, hn::ShiftRight<16>(a)));
  return hn::Add(hn::Mul(high, hn::Set(kDf, 0x1p16F)), from_signed(hn::BitCast(kDi, hn::And(a, hn::Set(kDu, 0xffff)))));
}
I to_signed(F a) {
  const F limit = hn::Set(kDf, 0x1p31F);
  const I inside = hn::ConvertTo(kDi, hn::IfThenElseZero(hn::Lt(magnitude(a), limit), a));
  return hn::IfThenElse(hn::RebindMask(kDi, hn::Ge(a, limit)), hn::Set(kDi, INT32_MAX),
                        hn::IfThenElse(hn::RebindMask(kDi, hn::Le(a, negate(limit))), hn::Set(kDi, INT32_MIN), inside));
}
U to_unsigned(F a) {
  const F half = hn::Set(kDf, 0x1p31F);
  const U low = hn::BitCast(kDu, hn::Max(to_signed(a), hn::Zero(kDi)));
  const U high = hn::Or(hn::BitCast(kDu, to_signed(hn::Sub(a, half))), hn::Set(kDu, 0x8000'0000));
  return hn::IfThenElse(hn::RebindMask(kDu, hn::Ge(a, half)), high, low);
}

// Division by zero gives all ones and leaves the dividend as remainder, as in XLA and RISC-V.
using Word = std::uint32_t;
std::int64_t wide(Word a) { return static_cast<std::int32_t>(a); }
Word quotient(Word a, Word b) { return b == 0 ? ~0U : static_cast<Word>(wide(a) / wide(b)); }
Word unsigned_quotient(Word a, Word b) { return b == 0 ? ~0U : a / b; }
Word rest(Word a, Word b) { return b == 0 ? a : static_cast<Word>(wide(a) % wide(b)); }
Word unsigned_rest(Word a, Word b) { return b == 0 ? a : a % b; }
Word real_rest(Word a, Word b) {
  return std::bit_cast<Word>(std::fmod(std::bit_cast<float>(a), std::bit_cast<float>(b)));
}
Word leading_zeros(Word a, Word /*unused*/) { return static_cast<Word>(std::countl_zero(a)); }

constexpr std::pair<Op, Kernel> kKernels[]{
    {Op::kSelect, vectors<choose, 3>},
    {Op::kFAdd, vectors<add<F>>},
    {Op::kFSub, vectors<subtract<F>>},
    {Op::kFMul, vectors<multiply<F>>},
    {Op::kFMax, vectors<maximum>},
    {Op::kFMin, vectors<minimum>},
    {Op::kFNeg, vectors<negate, 1>},
    {Op::kFAbs, vectors<magnitude, 1>},
    {Op::kCopySign, vectors<copy_sign>},
    {Op::kFloor, vectors<down, 1>},
    {Op::kCeil, vectors<up, 1>},
    {Op::kTrunc, vectors<inward, 1>},
    {Op::kRound, vectors<nearest, 1>},
    {Op::kFEq, vectors<equal<F>>},
    {Op::kFNe, vectors<unequal<F>>},
    {Op::kFLt, vectors<less<F>>},
    {Op::kFLe, vectors<real_at_most>},
    {Op::kAdd, vectors<add<U>>},
    {Op::kSub, vectors<subtract<U>>},
    {Op::kMul, vectors<multiply<U>>},
    {Op::kMax, vectors<larger<I>>},
    {Op::kMin, vectors<smaller<I>>},
    {Op::kMaxU, vectors<larger<U>>},
    {Op::kMinU, vectors<smaller<U>>},
    {Op::kEq, vectors<equal<U>>},
    {Op::kNe, vectors<unequal<U>>},
    {Op::kLt, vectors<less<I>>},
    {Op::kLe, vectors<at_most<I>>},
    {Op::kLtU, vectors<less<U>>},
    {Op::kLeU, vectors<at_most<U>>},
    {Op::kAnd, vectors<bit_and>},
    {Op::kOr, vectors<bit_or>},
    {Op::kXor, vectors<bit_xor>},
    {Op::kShl, vectors<shift_left>},
    {Op::kShr, vectors<shift_signed>},
    {Op::kShrU, vectors<shift_right>},
    {Op::kPopcount, vectors<ones, 1>},
    {Op::kClz, scalars<leading_zeros, 1>},
    {Op::kToFloat, vectors<from_signed, 1>},
    {Op::kToFloatU, vectors<from_unsigned, 1>},
    {Op::kToInt, vectors<to_signed, 1>},
    {Op::kToIntU, vectors<to_unsigned, 1>},
    {Op::kBits, vectors<canonical, 1>},
    {Op::kRoundBf16, vectors<to_bf16, 1>},
    {Op::kDiv, scalars<quotient>},
    {Op::kDivU, scalars<unsigned_quotient>},
    {Op::kRem, scalars<rest>},
    {Op::kRemU, scalars<unsigned_rest>},
    {Op::kFDiv, vectors<divide>},
    {Op::kFRem, scalars<real_rest>},
    {Op::kReciprocal, vectors<reciprocal, 1>},
    {Op::kSqrt, vectors<root, 1>},
};

Kernel find_arithmetic(Op op) {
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

HWY_EXPORT(find_arithmetic);

vpu::Kernel vpu::arithmetic_kernel(hal::vpu::Op op) { return HWY_DYNAMIC_DISPATCH(find_arithmetic)(op); }

}  // namespace systole
#endif
