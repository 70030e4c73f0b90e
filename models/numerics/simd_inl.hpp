// Compiled once for each Highway target, hence the toggling guard.
#if defined(SYSTOLE_NUMERICS_SIMD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SYSTOLE_NUMERICS_SIMD_INL
#undef SYSTOLE_NUMERICS_SIMD_INL
#else
#define SYSTOLE_NUMERICS_SIMD_INL
#endif

#include <hwy/highway.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <systole/numerics/float_format.hpp>

HWY_BEFORE_NAMESPACE();
namespace systole::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 16>;
inline constexpr std::size_t kLanes = hn::MaxLanes(Floats{});

/// a * b + c with one rounding on every target; Highway's MulAdd rounds twice where there is no such instruction.
template <class D>
HWY_INLINE hn::Vec<D> fused([[maybe_unused]] D d, hn::Vec<D> a, hn::Vec<D> b, hn::Vec<D> c) {
#if HWY_NATIVE_FMA
  return hn::MulAdd(a, b, c);
#else
  float lanes[3][kLanes];
  hn::StoreU(a, d, lanes[0]);
  hn::StoreU(b, d, lanes[1]);
  hn::StoreU(c, d, lanes[2]);
  for (std::size_t i = 0; i < hn::Lanes(d); ++i) {
    lanes[2][i] = std::fma(lanes[0][i], lanes[1][i], lanes[2][i]);
  }
  return hn::LoadU(d, lanes[2]);
#endif
}

/// Calls body(tag, index) on whole vectors, then on the single elements left, so nothing is touched past the end.
template <class Body>
HWY_INLINE void for_each_vector(std::size_t count, const Body& body) {
  std::size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    body(Floats{}, i);
  }
  for (; i < count; ++i) {
    body(hn::CappedTag<float, 1>{}, i);
  }
}

/// As many T as `d` has lanes, from element `index` of a buffer of any alignment.
template <class T, class D>
HWY_INLINE auto load_as(D /*d*/, const std::byte* buffer, std::size_t index) {
  // Highway's single-lane accesses go through a T*, which would have to be aligned.
  if constexpr (hn::MaxLanes(D{}) == 1) {
    T value;
    std::memcpy(&value, buffer + index * sizeof(T), sizeof value);
    return hn::Set(hn::Rebind<T, D>{}, value);
  } else {
    return hn::LoadU(hn::Rebind<T, D>{}, reinterpret_cast<const T*>(buffer + index * sizeof(T)));
  }
}

template <class T, class D, class V>
HWY_INLINE void store_as(D /*d*/, V values, std::byte* buffer, std::size_t index) {
  if constexpr (hn::MaxLanes(D{}) == 1) {
    const T value = hn::GetLane(values);
    std::memcpy(buffer + index * sizeof(T), &value, sizeof value);
  } else {
    hn::StoreU(values, hn::Rebind<T, D>{}, reinterpret_cast<T*>(buffer + index * sizeof(T)));
  }
}

/// f16 or fp8 codes, one in each 32-bit lane, as f32.
template <DataType kType, class D, class V>
HWY_INLINE hn::Vec<D> decode(D d, V codes) {
  constexpr FloatFormat kFormat = format_of(kType);
  const hn::RebindToSigned<D> di;
  const auto magnitude = hn::And(codes, hn::Set(di, static_cast<int>(kFormat.sign() - 1)));
  const auto shifted = hn::ShiftLeft<23 - kFormat.fraction_bits>(magnitude);
  const auto normal = hn::Add(shifted, hn::Set(di, (127 - kFormat.bias()) << 23));
  const auto subnormal = hn::Mul(hn::ConvertTo(d, magnitude), hn::Set(d, static_cast<float>(kFormat.smallest())));
  auto bits =
      hn::IfThenElse(hn::Lt(magnitude, hn::Set(di, 1 << kFormat.fraction_bits)), hn::BitCast(di, subnormal), normal);
  bits = hn::IfThenElse(hn::Gt(magnitude, hn::Set(di, static_cast<int>(kFormat.overflow - 1))),
                        hn::Or(shifted, hn::Set(di, 0x7f800000)), bits);
  const auto sign = hn::ShiftLeft<31 - kFormat.exponent_bits - kFormat.fraction_bits>(hn::Xor(codes, magnitude));
  return hn::BitCast(d, hn::Or(bits, sign));
}

/// Elements of a float type or i8, exactly, as f32.
template <DataType kType, class D>
HWY_INLINE hn::Vec<D> load_widened(D d, const std::byte* buffer, std::size_t index) {
  const hn::RebindToSigned<D> di;
  if constexpr (kType == DataType::kF32) {
    return load_as<float>(d, buffer, index);
  } else if constexpr (kType == DataType::kBf16) {
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(di, load_as<std::uint16_t>(d, buffer, index))));
  } else if constexpr (kType == DataType::kI8) {
    return hn::ConvertTo(d, hn::PromoteTo(di, load_as<std::int8_t>(d, buffer, index)));
  } else if constexpr (kType == DataType::kF16) {
    return decode<kType>(d, hn::PromoteTo(di, load_as<std::uint16_t>(d, buffer, index)));
  } else {
    return decode<kType>(d, hn::PromoteTo(di, load_as<std::uint8_t>(d, buffer, index)));
  }
}

/// Drops the low bits of each lane, to nearest even.
template <int kBits, class D>
HWY_INLINE hn::Vec<D> shift_rounding(D d, hn::Vec<D> bits) {
  const auto odd = hn::And(hn::ShiftRight<kBits>(bits), hn::Set(d, 1));
  return hn::ShiftRight<kBits>(hn::Add(hn::Add(bits, odd), hn::Set(d, (1 << (kBits - 1)) - 1)));
}

}  // namespace systole::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
