#include <stdexcept>
#include <systole/numerics/simd_targets.hpp>
#include <systole/numerics/widen.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "systole/numerics/widen.cpp"
#include <hwy/foreach_target.h>

#include <systole/numerics/simd_inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace systole::HWY_NAMESPACE {
namespace {

/// For finite values.
template <class D>
HWY_INLINE hn::Vec<D> nearest_bf16(D d, hn::Vec<D> values) {
  const hn::RebindToUnsigned<D> du;
  return hn::BitCast(d, hn::ShiftLeft<16>(shift_rounding<16>(du, hn::BitCast(du, values))));
}

template <Term kTerm, class D>
HWY_INLINE hn::Vec<D> term_of(D d, hn::Vec<D> values) {
  if constexpr (kTerm == Term::kWhole) {
    return values;
  } else {
    const hn::RebindToSigned<D> di;
    const auto magnitude = hn::BitCast(di, hn::Abs(values));
    const auto finite = hn::RebindMask(d, hn::Lt(magnitude, hn::Set(di, 0x7f800000)));
    // Held within bf16's range at both ends: a high term of 0 would turn Inf times a tiny number into NaN.
    const auto clamped = hn::Min(hn::Max(magnitude, hn::Set(di, 0x00010000)), hn::Set(di, 0x7f7f0000));
    const auto nonzero = hn::IfThenZeroElse(hn::Eq(magnitude, hn::Zero(di)), clamped);
    const auto high = hn::CopySignToAbs(nearest_bf16(d, hn::BitCast(d, nonzero)), values);
    if constexpr (kTerm == Term::kHigh) {
      return hn::IfThenElse(finite, high, values);
    } else if constexpr (kTerm == Term::kFiniteHigh) {
      return hn::IfThenElseZero(finite, high);
    } else {
      const auto rest = hn::IfThenElseZero(finite, hn::Sub(values, high));
      const auto middle = nearest_bf16(d, rest);
      return kTerm == Term::kMiddle ? middle : nearest_bf16(d, hn::Sub(rest, middle));
    }
  }
}

template <DataType kType, Term kTerm = Term::kWhole>
void widen_term(const Operand& operand, const MatrixBlock& block, float* destination, std::size_t stride) {
  const std::size_t pitch = operand.stride * hal::size_of(kType);
  const std::byte* corner = operand.data + block.row * pitch + block.col * hal::size_of(kType);
  const std::size_t cols = block.cols;
  for (std::size_t row = 0, rows = block.rows; row < rows; ++row) {
    for_each_vector(cols, [from = corner + row * pitch, to = destination + row * stride](auto d, std::size_t i)
                              HWY_ATTR { hn::StoreU(term_of<kTerm>(d, load_widened<kType>(d, from, i)), d, to + i); });
  }
}

template <DataType kType>
void widen_split(const Operand& operand, const MatrixBlock& block, float* destination, std::size_t stride) {
  switch (operand.term) {
    case Term::kWhole:
      return widen_term<kType>(operand, block, destination, stride);
    case Term::kHigh:
      return widen_term<kType, Term::kHigh>(operand, block, destination, stride);
    case Term::kFiniteHigh:
      return widen_term<kType, Term::kFiniteHigh>(operand, block, destination, stride);
    case Term::kMiddle:
      return widen_term<kType, Term::kMiddle>(operand, block, destination, stride);
    case Term::kLow:
      return widen_term<kType, Term::kLow>(operand, block, destination, stride);
  }
}

void widen_block(const Operand& operand, const MatrixBlock& block, float* destination, std::size_t stride) {
  switch (operand.type) {
    case DataType::kF32:
      return widen_split<DataType::kF32>(operand, block, destination, stride);
    case DataType::kF16:
      return widen_split<DataType::kF16>(operand, block, destination, stride);
    case DataType::kBf16:
      return widen_term<DataType::kBf16>(operand, block, destination, stride);
    case DataType::kF8E4M3:
      return widen_term<DataType::kF8E4M3>(operand, block, destination, stride);
    case DataType::kF8E5M2:
      return widen_term<DataType::kF8E5M2>(operand, block, destination, stride);
    case DataType::kI8:
      return widen_term<DataType::kI8>(operand, block, destination, stride);
    default:
      throw std::invalid_argument("widen takes a float type or i8");
  }
}

}  // namespace
}  // namespace systole::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace systole {

HWY_EXPORT(widen_block);

void widen(const Operand& operand, const MatrixBlock& block, float* destination, std::size_t stride) {
  HWY_DYNAMIC_DISPATCH(widen_block)(operand, block, destination, stride);
}

}  // namespace systole
#endif
