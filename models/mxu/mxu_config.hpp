#pragma once

#include <systole/common/port_config.hpp>
#include <systole/common/units.hpp>
#include <systole/mxu/array.hpp>

namespace systole {

struct MxuConfig {
  Frequency clock = 1_GHz;
  ArrayConfig array{};
  unsigned bf16_rate = 1;  ///< Steps streamed in a cycle, for bf16 and all that runs in bf16 passes.
  unsigned int8_rate = 1;  ///< Likewise, for 8-bit operands.

  /// Sums that the accumulator holds under each column. A longer stream is cut into segments, each of which loads the
  /// held operand again. In `os` the sums stay in the PEs, and this does not matter.
  std::uint64_t accumulator_rows = 1024;

  double sustained = 1;  ///< The share of cycles in which it may stream, as a power limit would allow.
  unsigned queue_depth = 8;
  PortConfig port{};
  bool values = true;  ///< Off: the same cycles, with no data moved and no arithmetic.

  unsigned rate(DataType type) const { return type == DataType::kI8 ? int8_rate : bf16_rate; }
};

}  // namespace systole
