#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <limits>
#include <random>
#include <systole/numerics/convert.hpp>
#include <systole/numerics/simd_targets.hpp>
#include <systole/numerics/sums.hpp>
#include <vector>

#include <hwy/targets.h>

namespace systole::samples {

using Packed = std::vector<std::byte>;

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr std::array kFloatTypes{DataType::kF32, DataType::kBf16, DataType::kF16, DataType::kF8E4M3,
                                        DataType::kF8E5M2};
inline constexpr std::array kOperandTypes{DataType::kF32,    DataType::kBf16,   DataType::kF16,
                                          DataType::kF8E4M3, DataType::kF8E5M2, DataType::kI8};

inline Packed pack(DataType type, const std::vector<double>& values) {
  Packed bytes(values.size() * hal::size_of(type));
  for (std::size_t i = 0; i < values.size(); ++i) {
    store_element(type, values[i], &bytes[i * hal::size_of(type)]);
  }
  return bytes;
}

inline std::vector<double> unpack(DataType type, std::span<const std::byte> bytes) {
  std::vector<double> values(bytes.size() / hal::size_of(type));
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = load_element(type, &bytes[i * hal::size_of(type)]);
  }
  return values;
}

enum class Values : std::uint8_t { kOrdinary, kTiny, kSpecial };

/// kTiny makes subnormal products and operands; kSpecial sprinkles in Inf, NaN, -0 and the ends of the range.
inline Packed random_elements(DataType type, std::size_t count, Values kind, std::mt19937_64& random) {
  constexpr std::array kSpecials{kInf, -kInf, kNan, -0.0, 0.0, 0x1p-133, -0x1p-149, 0x1p-24, 0x1p-9, 0x1.fep127};
  std::vector<double> values(count);
  for (double& value : values) {
    const double unit = std::uniform_real_distribution<double>(-1, 1)(random);
    if (type == DataType::kI8) {
      value = 128 * unit;
    } else if (kind == Values::kSpecial && random() % 24 == 0) {
      value = kSpecials.at(random() % kSpecials.size());
    } else {
      const int tiny = type == DataType::kF32 || type == DataType::kBf16 ? -74 : -16;
      value = std::ldexp(unit, static_cast<int>(random() % 8) + (kind == Values::kTiny ? tiny : 0));
    }
  }
  return pack(type, values);
}

/// The sums as they leave the accumulator, where NaNs lose their payloads.
inline Packed stored(DataType operand_type, std::span<const std::byte> sums) {
  Packed out(sums.size());
  store_sums(hal::sum_type(operand_type), sums, hal::sum_type(operand_type), out);
  return out;
}

/// Runs the body on each Highway target that is compiled in and that this host has.
template <class Body>
void on_every_target(const Body& body) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace systole::samples
