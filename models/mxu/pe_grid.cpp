#include <systole/mxu/pe_grid.hpp>
#include <systole/numerics/simd_targets.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "systole/mxu/pe_grid.cpp"
#include <hwy/foreach_target.h>

#include <systole/numerics/simd_inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace systole::HWY_NAMESPACE {
namespace {

using Words = hn::RebindToUnsigned<Floats>;

template <Arithmetic kArithmetic>
HWY_INLINE hn::Vec<Words> multiply_add(hn::Vec<Floats> activation, hn::Vec<Floats> weight, hn::Vec<Words> sum,
                                       [[maybe_unused]] const std::uint32_t* integer) {
  const Floats d;
  const Words du;
  if constexpr (kArithmetic == Arithmetic::kFloat) {
    return hn::BitCast(du, fused(d, activation, weight, hn::BitCast(d, sum)));
  } else if constexpr (kArithmetic == Arithmetic::kInteger) {
    auto product = hn::Mul(activation, weight);
#if HWY_TARGET == HWY_EMU128 || HWY_TARGET == HWY_SCALAR
    // Lanes whose result is dropped may hold a NaN, which plain C++ may not convert.
    product = hn::IfThenZeroElse(hn::IsNaN(product), product);
#endif
    return hn::Add(sum, hn::BitCast(du, hn::ConvertTo(hn::RebindToSigned<Floats>{}, product)));
  } else {
    return hn::IfThenElse(hn::Eq(hn::LoadU(du, integer), hn::Zero(du)),
                          multiply_add<Arithmetic::kFloat>(activation, weight, sum, integer),
                          multiply_add<Arithmetic::kInteger>(activation, weight, sum, integer));
  }
}

/// Works against the flow, from the far corner, so that each register is read before it is overwritten.
template <bool kSumsStay, Arithmetic kArithmetic>
void clock_rows(const LaneClock& lane) {
  const Floats d;
  const Words du;
  constexpr auto kStep = static_cast<std::ptrdiff_t>(kLanes);
  const std::ptrdiff_t last = (lane.cols - 1) / kStep * kStep;
  const std::ptrdiff_t stride = lane.sums.stride();
  const std::uint32_t* integer = lane.integer_diagonals;
  float* weights = &lane.weights(0, 0);
  float* activations = &lane.activations(0, 0);
  std::uint32_t* sums = &lane.sums(0, 0);
  for (std::ptrdiff_t row = lane.rows - 1; row >= 0; --row) {
    for (std::ptrdiff_t col = last; col >= 0; col -= kStep) {
      const std::ptrdiff_t here = row * stride + col;
      const std::ptrdiff_t above = here - stride;
      const auto activation = hn::LoadU(d, activations + here - 1);
      const auto weight = hn::Load(d, weights + (kSumsStay ? above : here));
      const auto sum = hn::Load(du, sums + (kSumsStay ? here : above));
      hn::Store(activation, d, activations + here);
      if constexpr (kSumsStay) {
        hn::Store(weight, d, weights + here);
      }
      hn::Store(multiply_add<kArithmetic>(activation, weight, sum, integer + row + col), du, sums + here);
    }
  }
}

template <bool kSumsStay>
void clock_flow(const LaneClock& lane) {
  switch (lane.arithmetic) {
    case Arithmetic::kFloat:
      return clock_rows<kSumsStay, Arithmetic::kFloat>(lane);
    case Arithmetic::kInteger:
      return clock_rows<kSumsStay, Arithmetic::kInteger>(lane);
    case Arithmetic::kMixed:
      return clock_rows<kSumsStay, Arithmetic::kMixed>(lane);
  }
}

void clock_pes(const LaneClock& lane) { lane.sums_stay ? clock_flow<true>(lane) : clock_flow<false>(lane); }

}  // namespace
}  // namespace systole::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace systole {

HWY_EXPORT(clock_pes);

void clock_lane(const LaneClock& lane) { HWY_DYNAMIC_DISPATCH(clock_pes)(lane); }

}  // namespace systole
#endif
