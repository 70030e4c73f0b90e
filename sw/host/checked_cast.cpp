#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <systole/host/checked_cast.hpp>
#include <systole/numerics/convert.hpp>
#include <utility>

namespace systole {
namespace {

// The loops here gather a flag instead of leaving early, so that the compiler can vectorise them.

template <class To, class From>
bool in_range(From value) {
  if constexpr (std::is_integral_v<From>) {
    return std::in_range<To>(value);
  } else {
    constexpr From kEnd = 2 * static_cast<From>(To{1} << (std::numeric_limits<To>::digits - 1));
    return value >= static_cast<From>(std::numeric_limits<To>::min()) && value < kEnd;
  }
}

template <class To, class From>
bool to_integers(std::span<const From> values, std::byte* out, To most = std::numeric_limits<To>::max()) {
  unsigned misfits = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    // A value out of range becomes 0, which it does not equal.
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8_t here is a number.
    const To kept = static_cast<To>(in_range<To>(values[i]) ? values[i] : From{0});
    misfits |= static_cast<unsigned>(static_cast<From>(kept) != values[i]) | static_cast<unsigned>(kept > most);
    std::memcpy(out + i * sizeof kept, &kept, sizeof kept);
  }
  return misfits == 0;
}

/// Truncates, and sets the last bit if anything was lost. A later rounding to a narrower type is then as good as one.
float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  const auto error = std::abs(static_cast<double>(nearest)) - std::abs(value);
  const auto went_up = static_cast<std::uint32_t>(error > 0);
  const auto went_down = static_cast<std::uint32_t>(error < 0);
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - went_up) | went_up | went_down);
}

bool all_finite(std::span<const float> values) {
  unsigned others = 0;
  for (const float value : values) {
    others |= static_cast<unsigned>(!(std::abs(value) <= std::numeric_limits<float>::max()));
  }
  return others == 0;
}

}  // namespace

template <class T>
bool CheckedCast::round_floats(std::span<const T> values) {
  std::span<const float> floats = floats_;
  if constexpr (std::is_same_v<T, float>) {
    floats = values;
  } else if (to_ == DataType::kF32) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      floats_[i] = static_cast<float>(values[i]);
    }
  } else {
    for (std::size_t i = 0; i < values.size(); ++i) {
      floats_[i] = round_to_odd(values[i]);
    }
  }
  convert(DataType::kF32, std::as_bytes(floats), to_, bytes_);
  convert(to_, bytes_, DataType::kF32, std::as_writable_bytes(std::span{widened_}));
  if (all_finite(widened_)) {
    return true;
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(widened_[i]) && !std::isnan(values[i]) && widened_[i] != values[i]) {
      return false;
    }
  }
  return true;
}

template <class T>
bool CheckedCast::integers_to_floats(std::span<const T> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    floats_[i] = static_cast<float>(values[i]);
  }
  convert(DataType::kF32, std::as_bytes(std::span{floats_}), to_, bytes_);
  convert(to_, bytes_, DataType::kF32, std::as_writable_bytes(std::span{widened_}));
  unsigned misfits = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    misfits |= static_cast<unsigned>(static_cast<T>(in_range<T>(widened_[i]) ? widened_[i] : 0.0F) != values[i]);
  }
  return misfits == 0;
}

template <class T>
bool CheckedCast::cast(std::span<const T> values) {
  bytes_.resize(values.size() * size_of(to_));
  switch (to_) {
    case DataType::kBool:
      return to_integers<std::uint8_t>(values, bytes_.data(), 1);
    case DataType::kI8:
      return to_integers<std::int8_t>(values, bytes_.data());
    case DataType::kU8:
      return to_integers<std::uint8_t>(values, bytes_.data());
    case DataType::kI32:
      return to_integers<std::int32_t>(values, bytes_.data());
    case DataType::kU32:
      return to_integers<std::uint32_t>(values, bytes_.data());
    case DataType::kI64:
      return to_integers<std::int64_t>(values, bytes_.data());
    case DataType::kU64:
      return to_integers<std::uint64_t>(values, bytes_.data());
    default:
      floats_.resize(values.size());
      widened_.resize(values.size());
      if constexpr (std::is_integral_v<T>) {
        return integers_to_floats(values);
      } else {
        return round_floats(values);
      }
  }
}

template bool CheckedCast::cast(std::span<const float>);
template bool CheckedCast::cast(std::span<const double>);
template bool CheckedCast::cast(std::span<const std::int8_t>);
template bool CheckedCast::cast(std::span<const std::int16_t>);
template bool CheckedCast::cast(std::span<const std::int32_t>);
template bool CheckedCast::cast(std::span<const std::int64_t>);
template bool CheckedCast::cast(std::span<const std::uint8_t>);
template bool CheckedCast::cast(std::span<const std::uint16_t>);
template bool CheckedCast::cast(std::span<const std::uint32_t>);
template bool CheckedCast::cast(std::span<const std::uint64_t>);

}  // namespace systole
