#include <cmath>
#include <systole/ptx/arithmetic/vector_loops.hpp>

// Conversions, and arithmetic on halves, which the host does by converting.
namespace systole::ptx::arithmetic {
namespace vector_conversions {
namespace {

using U32 = std::uint32_t;

constexpr U32 kHalfNan = 0x7fff;

template <unsigned kBits>
U32 drop_to_nearest(U32 bits) {
  return (bits + (1U << (kBits - 1)) - 1 + (bits >> kBits & 1U)) >> kBits;
}

struct Bf16 {
  static float widened(U32 code) { return as_float(code << 16U); }
  static U32 nearest(float a) { return pick(a != a, kHalfNan, drop_to_nearest<16>(raw(a))); }
};

struct F16 {
  static constexpr U32 kRebias = (127U - 15U) << 23U;

  static float widened(U32 code) {
    const auto size = static_cast<std::int32_t>(code & 0x7fffU);
    const U32 normal = pick(size == 0x7c00, 0x7f80'0000U, (static_cast<U32>(size) << 13U) + kRebias);
    const U32 bits = pick(size < 0x400, raw(static_cast<float>(size) * 0x1p-24F), normal);
    return as_float(pick(size > 0x7c00, kFloatNan, bits | (code << 16U & kSignBit)));
  }

  static U32 nearest(float a) {
    const float size = std::abs(a);
    // The last bit of a sum with 0.5 is worth the least subnormal.
    const U32 code = pick(size < 0x1p-14F, raw(size + 0.5F) - raw(0.5F), drop_to_nearest<13>(raw(size) - kRebias));
    return pick(a != a, kHalfNan, pick(size > 65536.0F, 0x7c00U, code) | (raw(a) & kSignBit) >> 16U);
  }
};

/// a * b + c for halves, with the last bit set if it is inexact, so that rounding it again does no harm.
float fused_to_odd(float a, float b, float c) {
  const double product = double{a} * b;
  const double sum = product + c;
  const double from_c = sum - product;
  const auto near = static_cast<float>(sum);
  const double missing = (sum - near) + ((product - (sum - from_c)) + (c - from_c));
  // Scaled so that it cannot vanish: a product of halves is never below 2^-266.
  const auto outward = static_cast<float>(missing * 0x1p200) * std::copysign(1.0F, near);
  const U32 inward = all_if(outward < 0);
  return as_float((raw(near) + inward) | ((inward | all_if(outward > 0)) & 1U));
}

// f32 has over twice the bits of a half, so a sum or product may be rounded to it first.
// clang-format off
template <class H> U32 plus(U32 a, U32 b) { return H::nearest(H::widened(a) + H::widened(b)); }
template <class H> U32 minus(U32 a, U32 b) { return H::nearest(H::widened(a) - H::widened(b)); }
template <class H> U32 times(U32 a, U32 b) { return H::nearest(H::widened(a) * H::widened(b)); }
template <class H> U32 packed(float a, float b) { return H::nearest(a) << 16U | H::nearest(b); }
template <class From, class To> To cast(From a) { return static_cast<To>(a); }
// clang-format on

template <class H>
U32 fused(U32 a, U32 b, U32 c) {
  return H::nearest(fused_to_odd(H::widened(a), H::widened(b), H::widened(c)));
}

template <U32 (*kFunction)(U32, U32)>
U32 on_pairs(U32 a, U32 b) {
  return kFunction(a >> 16U, b >> 16U) << 16U | kFunction(a, b);
}

template <class H>
U32 fused_pairs(U32 a, U32 b, U32 c) {
  return fused<H>(a >> 16U, b >> 16U, c >> 16U) << 16U | fused<H>(a, b, c);
}

U32 truncated(float a) {
  const auto within = static_cast<U32>(static_cast<std::int32_t>(pick(std::abs(a) < 0x1p31F, a, 0.0F)));
  return pick(a >= 0x1p31F, ~kSignBit, pick(a <= -0x1p31F, kSignBit, within));
}

/// A sum with 2^23 has no bits for a fraction.
float whole(float a) {
  const float size = std::abs(a);
  return canonical(std::copysign(pick(size < 0x1p23F, (size + 0x1p23F) - 0x1p23F, size), a));
}

U32 nearest_integer(float a) { return truncated(whole(a)); }
U32 tf32_away(float a) { return (raw(a) + (all_if(std::abs(a) < INFINITY) & 0x1000U)) & ~0x1fffU; }
float clamped_to_unit(float a) { return pick(a > 1, 1.0F, pick(a > 0, a, 0.0F)); }

constexpr std::array kForms{
    form<cast<U32, U32>>("cvt.{s,u}32.{s,u}32"),
    form<cast<std::uint64_t, std::uint64_t>>("cvt.{s,u}64.{s,u}64"),
    form<cast<std::uint64_t, U32>>("cvt.{s,u}32.{s,u}64"),
    form<cast<U32, std::uint64_t>>("cvt.{s,u}64.u32"),
    form<cast<std::int32_t, std::int64_t>>("cvt.{s,u}64.s32"),
    form<cast<std::uint16_t, std::uint64_t>>("cvt.{s,u}64.u16"),
    form<cast<std::uint16_t, U32>>("cvt.{u16.u32,u32.u16,s32.u16}"),
    form<cast<std::int16_t, std::int32_t>>("cvt.{s16.s32,s32.s16,u32.s16}"),
    form<cast<std::uint8_t, U32>>("cvt.{u16,u32}.u8"),
    form<cast<std::int8_t, std::int32_t>>("cvt.{s16,s32}.s8"),
    form<cast<std::int32_t, float>>("cvt.rn.f32.s32"),
    form<cast<U32, float>>("cvt.rn.f32.u32"),
    form<cast<std::int16_t, float>>("cvt.rn.f32.s16"),
    form<cast<std::uint16_t, float>>("cvt.rn.f32.u16"),
    form<truncated>("cvt.rzi{,.ftz}.s32.f32"),
    form<nearest_integer>("cvt.rni{,.ftz}.s32.f32"),
    form<whole>("cvt.rni{,.ftz}.f32.f32"),
    form<tf32_away>("cvt.rna.tf32.f32"),
    form<clamped_to_unit>("cvt.sat.f32.f32"),

    form<F16::widened>("cvt.f32.f16"),
    form<F16::nearest>("cvt.rn.f16.f32"),
    form<packed<F16>>("cvt.rn.f16x2.f32"),
    form<plus<F16>>("add{,.rn}.f16"),
    form<times<F16>>("mul{,.rn}.f16"),
    form<fused<F16>>("fma.rn.f16"),
    form<on_pairs<plus<F16>>>("add{,.rn}.f16x2"),
    form<on_pairs<minus<F16>>>("sub{,.rn}.f16x2"),
    form<on_pairs<times<F16>>>("mul{,.rn}.f16x2"),
    form<fused_pairs<F16>>("fma.rn.f16x2"),

    form<Bf16::widened>("cvt.f32.bf16"),
    form<Bf16::nearest>("cvt.rn.bf16.f32"),
    form<packed<Bf16>>("cvt.rn.bf16x2.f32"),
    form<plus<Bf16>>("add{,.rn}.bf16"),
    form<times<Bf16>>("mul{,.rn}.bf16"),
    form<fused<Bf16>>("fma.rn.bf16"),
    form<on_pairs<plus<Bf16>>>("add{,.rn}.bf16x2"),
    form<on_pairs<minus<Bf16>>>("sub{,.rn}.bf16x2"),
    form<on_pairs<times<Bf16>>>("mul{,.rn}.bf16x2"),
    form<fused_pairs<Bf16>>("fma.rn.bf16x2"),
};

}  // namespace
}  // namespace vector_conversions

std::span<const VectorForm> conversion_vector_forms() { return vector_conversions::kForms; }

}  // namespace systole::ptx::arithmetic
