#include <algorithm>
#include <array>
#include <stdexcept>
#include <systole/numerics/convert.hpp>
#include <systole/numerics/simd_targets.hpp>
#include <systole/numerics/widen.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "systole/numerics/convert.cpp"
#include <hwy/foreach_target.h>

#include <systole/numerics/simd_inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace systole::HWY_NAMESPACE {
namespace {

/// The nearest codes of a float type, one in each 32-bit lane.
template <DataType kType, class D>
HWY_INLINE auto encode(D d, hn::Vec<D> values) {
  constexpr FloatFormat kFormat = format_of(kType);
  const hn::RebindToUnsigned<D> du;
  const auto nan = hn::Set(du, kFormat.nan);
  auto codes = hn::BitCast(du, values);
  if constexpr (kType == DataType::kBf16) {
    codes = shift_rounding<16>(du, codes);
  } else if constexpr (kType != DataType::kF32) {
    constexpr std::uint32_t kRebias = (127 - kFormat.bias()) << 23;
    const auto magnitude = hn::BitCast(du, hn::Abs(values));
    const auto sign = hn::ShiftRight<31 - kFormat.exponent_bits - kFormat.fraction_bits>(hn::Xor(codes, magnitude));
    // The last place of this number is the type's least subnormal, so adding it does the rounding.
    const auto anchor = hn::Set(d, static_cast<float>(kFormat.smallest() * 0x1p23));
    const auto subnormal = hn::Sub(hn::BitCast(du, hn::Add(hn::Abs(values), anchor)), hn::BitCast(du, anchor));
    const auto normal = shift_rounding<23 - kFormat.fraction_bits>(du, hn::Sub(magnitude, hn::Set(du, kRebias)));
    codes = hn::IfThenElse(hn::Lt(magnitude, hn::Set(du, kRebias + (1U << 23U))), subnormal,
                           hn::Min(normal, hn::Set(du, kFormat.overflow)));
    codes = hn::IfThenElse(hn::Eq(codes, nan), nan, hn::Or(codes, sign));
  }
  return hn::IfThenElse(hn::RebindMask(du, hn::IsNaN(values)), nan, codes);
}

template <DataType kType, class Code>
void narrow_to(const std::byte* floats, std::size_t count, std::byte* destination) {
  for_each_vector(count, [=](auto d, std::size_t i) HWY_ATTR {
    using D = decltype(d);
    const auto codes = encode<kType>(d, load_as<float>(d, floats, i));
    if constexpr (kType == DataType::kF32) {
      store_as<Code>(d, codes, destination, i);
    } else {
      store_as<Code>(d, hn::DemoteTo(hn::Rebind<Code, D>{}, hn::BitCast(hn::RebindToSigned<D>{}, codes)), destination,
                     i);
    }
  });
}

void narrow(const std::byte* floats, std::size_t count, DataType to, std::byte* destination) {
  switch (to) {
    case DataType::kBf16:
      return narrow_to<DataType::kBf16, std::uint16_t>(floats, count, destination);
    case DataType::kF16:
      return narrow_to<DataType::kF16, std::uint16_t>(floats, count, destination);
    case DataType::kF8E4M3:
      return narrow_to<DataType::kF8E4M3, std::uint8_t>(floats, count, destination);
    case DataType::kF8E5M2:
      return narrow_to<DataType::kF8E5M2, std::uint8_t>(floats, count, destination);
    default:
      return narrow_to<DataType::kF32, std::uint32_t>(floats, count, destination);
  }
}

}  // namespace
}  // namespace systole::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace systole {

HWY_EXPORT(narrow);

void convert(DataType from, std::span<const std::byte> source, DataType to, std::span<std::byte> destination) {
  const std::size_t count = source.size() / hal::size_of(from);
  if (!hal::is_float(from) || !hal::is_float(to) || source.size() != count * hal::size_of(from) ||
      destination.size() != count * hal::size_of(to)) {
    throw std::invalid_argument("convert takes two float types, and buffers with the same number of elements");
  }
  if (from == DataType::kF32) {
    HWY_DYNAMIC_DISPATCH(narrow)(source.data(), count, to, destination.data());
    return;
  }
  std::array<float, 1024> floats;
  for (std::size_t done = 0; done < count; done += floats.size()) {
    const std::size_t some = std::min(floats.size(), count - done);
    widen({from, Term::kWhole, source.data(), count}, {.col = done, .rows = 1, .cols = some}, floats.data(), some);
    HWY_DYNAMIC_DISPATCH(narrow)
    (std::as_bytes(std::span{floats}).data(), some, to, destination.data() + done * hal::size_of(to));
  }
}

}  // namespace systole
#endif
