#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <systole/numerics/convert.hpp>
#include <systole/numerics/float_format.hpp>

namespace systole {
namespace {

template <class T>
T read(const std::byte* element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

template <class T>
void write(T value, std::byte* element) {
  std::memcpy(element, &value, sizeof value);
}

double decode(const FloatFormat& format, std::uint32_t code) {
  const std::uint32_t magnitude = code & (format.sign() - 1);
  const std::uint32_t one = 1U << format.fraction_bits;
  double value = 0;
  if (magnitude >= format.overflow) {
    value = magnitude % one == 0 ? std::numeric_limits<double>::infinity() : std::numeric_limits<double>::quiet_NaN();
  } else if (magnitude < one) {
    value = magnitude * format.smallest();
  } else {
    value = std::bit_cast<double>((std::uint64_t{magnitude} << (52 - format.fraction_bits)) +
                                  (static_cast<std::uint64_t>(1023 - format.bias()) << 52U));
  }
  return code == magnitude ? value : -value;
}

std::uint32_t encode(const FloatFormat& format, double value) {
  const auto bits = std::bit_cast<std::uint64_t>(std::abs(value));
  const int exponent = static_cast<int>(bits >> 52U) - 1023 + format.bias();
  const std::uint64_t significand = bits % (1ULL << 52U) + (1ULL << 52U);
  const int dropped = std::min(52 - format.fraction_bits + std::max(1 - exponent, 0), 63);
  const std::uint64_t rounded = (significand + (1ULL << (dropped - 1)) - 1 + (significand >> dropped) % 2) >> dropped;
  // The leading one of `rounded`, and any carry out of it, add to the exponent.
  const std::uint64_t code = rounded + (static_cast<std::uint64_t>(std::max(exponent - 1, 0)) << format.fraction_bits);
  const auto magnitude = static_cast<std::uint32_t>(std::min<std::uint64_t>(code, format.overflow));
  if (std::isnan(value) || magnitude == format.nan) {
    return format.nan;
  }
  return std::signbit(value) ? magnitude | format.sign() : magnitude;
}

template <class T>
T saturate(double value) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(value)) {
    return 0;
  }
  if (value >= static_cast<double>(Limits::max())) {
    return Limits::max();
  }
  return value <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<T>(std::nearbyint(value));
}

}  // namespace

double load_element(DataType type, const std::byte* element) {
  switch (type) {
    case DataType::kF32:
      return read<float>(element);
    case DataType::kBf16:
      return std::bit_cast<float>(std::uint32_t{read<std::uint16_t>(element)} << 16U);
    case DataType::kF16:
      return decode(format_of(type), read<std::uint16_t>(element));
    case DataType::kF8E4M3:
    case DataType::kF8E5M2:
      return decode(format_of(type), read<std::uint8_t>(element));
    case DataType::kI8:
      return read<std::int8_t>(element);
    case DataType::kU8:
      return read<std::uint8_t>(element);
    case DataType::kI32:
      return read<std::int32_t>(element);
    case DataType::kU32:
      return read<std::uint32_t>(element);
    case DataType::kI64:
      return static_cast<double>(read<std::int64_t>(element));
    case DataType::kU64:
      return static_cast<double>(read<std::uint64_t>(element));
    case DataType::kBool:
      break;
  }
  return *element == std::byte{0} ? 0 : 1;
}

void store_element(DataType type, double value, std::byte* element) {
  switch (type) {
    case DataType::kF32:
      return write(encode(format_of(type), value), element);
    case DataType::kBf16:
    case DataType::kF16:
      return write(static_cast<std::uint16_t>(encode(format_of(type), value)), element);
    case DataType::kF8E4M3:
    case DataType::kF8E5M2:
      return write(static_cast<std::uint8_t>(encode(format_of(type), value)), element);
    case DataType::kI8:
      return write(saturate<std::int8_t>(value), element);
    case DataType::kU8:
      return write(saturate<std::uint8_t>(value), element);
    case DataType::kI32:
      return write(saturate<std::int32_t>(value), element);
    case DataType::kU32:
      return write(saturate<std::uint32_t>(value), element);
    case DataType::kI64:
      return write(saturate<std::int64_t>(value), element);
    case DataType::kU64:
      return write(saturate<std::uint64_t>(value), element);
    case DataType::kBool:
      return write(value != 0, element);
  }
}

}  // namespace systole
