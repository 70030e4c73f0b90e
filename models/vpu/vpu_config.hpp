#pragma once

#include <systole/common/port_config.hpp>
#include <systole/common/units.hpp>

namespace systole {

/// The slots of one kind in a bundle. Each takes a new operation every cycle.
struct VpuSlots {
  unsigned count = 1;
  Cycles latency{1};  ///< From issuing an operation to issuing one that uses its result.
};

/// Slot counts and the ALU's latency are those published for recent TPUs; the other latencies are assumed.
struct VpuConfig {
  Frequency clock = 1_GHz;
  unsigned sublanes = 8;
  unsigned lanes = 128;
  unsigned registers = 64;
  VpuSlots alu{4, 2_cycles};
  VpuSlots load{3, 4_cycles};
  VpuSlots store{1, 2_cycles};
  VpuSlots transcendental{1, 8_cycles};
  VpuSlots cross_lane{2, 32_cycles};
  unsigned queue_depth = 8;
  PortConfig port{};
  bool values = true;  ///< Off: the same cycles, with no data moved and no arithmetic.
};

}  // namespace systole
