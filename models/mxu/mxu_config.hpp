#pragma once

#include <functional>
#include <systole/common/port_config.hpp>
#include <systole/common/units.hpp>
#include <systole/mxu/array.hpp>

namespace systole {

struct MxuConfig {
  Frequency clock = 1_GHz;
  ArrayConfig array{};
  unsigned bf16_rate = 1;  ///< Steps streamed in a cycle, for bf16 and all that runs in bf16 passes.
  unsigned int8_rate = 1;  ///< Likewise, for i8. With 0 it has no such mode, and i8 runs at the bf16 rate.
  unsigned fp8_rate = 0;   ///< Likewise, for the 8-bit floats.
  bool floats = true;      ///< Off: it multiplies only i8, and a product of floats is a fault.

  /// Sums that the accumulator holds under each column. A longer stream is cut into segments, each of which loads the
  /// held operand again. In `os` the sums stay in the PEs, and this does not matter.
  std::uint64_t accumulator_rows = 1024;

  double sustained = 1;  ///< The share of cycles in which it may stream, as a power limit would allow.
  unsigned queue_depth = 8;
  PortConfig port{};
  bool values = true;  ///< Off: the same cycles, with no data moved and no arithmetic.

  /// Makes your own array in place of make_array's: once at first, and again at each reset.
  std::function<std::unique_ptr<Array>(const ArrayConfig&)> array_factory{};

  /// 0 for a type that has no mode of its own.
  unsigned own_rate(DataType type) const {
    if (type == DataType::kI8) {
      return int8_rate;
    }
    return hal::size_of(type) == 1 ? fp8_rate : 0;
  }

  unsigned rate(DataType type) const { return own_rate(type) != 0 ? own_rate(type) : bf16_rate; }
};

}  // namespace systole
