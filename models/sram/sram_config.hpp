#pragma once

#include <optional>
#include <systole/common/units.hpp>

namespace systole {

struct SramConfig {
  Frequency clock = 1_GHz;
  Bytes size = 16_MiB;
  std::optional<Bytes> read_width{};  ///< Bytes that all its read ports give in a cycle; absent for no limit.
  std::optional<Bytes> write_width{};
  Cycles latency{};  ///< Added after the last byte has passed a port.
};

}  // namespace systole
