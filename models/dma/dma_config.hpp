#pragma once

#include <systole/common/port_config.hpp>
#include <systole/common/units.hpp>

namespace systole {

struct DmaConfig {
  Frequency clock = 1_GHz;
  Cycles startup{};  ///< From taking a descriptor to its first request. It overlaps the commands before it.
  unsigned queue_depth = 8;
  PortConfig port{};
  bool values = true;  ///< Off: the same cycles, moving only the bytes that memories know (see KnownBytes).
};

}  // namespace systole
