#include <algorithm>
#include <stdexcept>
#include <systole/numerics/convert.hpp>
#include <systole/numerics/simd_targets.hpp>
#include <systole/numerics/sums.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "systole/numerics/sums.cpp"
#include <hwy/foreach_target.h>

#include <systole/numerics/simd_inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace systole::HWY_NAMESPACE {
namespace {

template <class T>
void add_as(const std::byte* addend, std::size_t count, std::byte* sums) {
  for_each_vector(count, [=](auto d, std::size_t i) HWY_ATTR {
    store_as<T>(d, hn::Add(load_as<T>(d, sums, i), load_as<T>(d, addend, i)), sums, i);
  });
}

void add(DataType sum_type, const std::byte* addend, std::size_t count, std::byte* sums) {
  if (sum_type == DataType::kF32) {
    add_as<float>(addend, count, sums);
  } else {
    add_as<std::uint32_t>(addend, count, sums);
  }
}

void saturate_to_i8(const std::byte* sums, std::size_t count, std::byte* destination) {
  for_each_vector(count, [=](auto d, std::size_t i) HWY_ATTR {
    const hn::Rebind<std::int8_t, decltype(d)> narrow;
    store_as<std::int8_t>(d, hn::DemoteTo(narrow, load_as<std::int32_t>(d, sums, i)), destination, i);
  });
}

}  // namespace
}  // namespace systole::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace systole {

HWY_EXPORT(add);
HWY_EXPORT(saturate_to_i8);

constexpr std::size_t kSumSize = 4;

void add_sums(DataType sum_type, std::span<const std::byte> addend, std::span<std::byte> sums) {
  if ((sum_type != DataType::kF32 && sum_type != DataType::kI32) || addend.size() != sums.size() ||
      sums.size() % kSumSize != 0) {
    throw std::invalid_argument("add_sums takes two f32 or i32 buffers with the same number of elements");
  }
  HWY_DYNAMIC_DISPATCH(add)(sum_type, addend.data(), sums.size() / kSumSize, sums.data());
}

void store_sums(DataType sum_type, std::span<const std::byte> sums, DataType out, std::span<std::byte> destination) {
  const std::size_t count = sums.size() / kSumSize;
  if (!can_store_sums(sum_type, out) || sums.size() % kSumSize != 0 ||
      destination.size() != count * hal::size_of(out)) {
    throw std::invalid_argument(
        "store_sums takes types that can_store_sums allows, and buffers with the same number of elements");
  }
  if (sum_type == DataType::kF32) {
    convert(sum_type, sums, out, destination);
  } else if (out == DataType::kI32) {
    std::ranges::copy(sums, destination.begin());
  } else if (out == DataType::kI8) {
    HWY_DYNAMIC_DISPATCH(saturate_to_i8)(sums.data(), count, destination.data());
  } else {
    // Through f64, which holds every i32: going through f32 would round twice.
    for (std::size_t i = 0; i < count; ++i) {
      store_element(out, load_element(sum_type, &sums[i * kSumSize]), &destination[i * hal::size_of(out)]);
    }
  }
}

}  // namespace systole
#endif
