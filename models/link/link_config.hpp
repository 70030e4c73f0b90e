#pragma once

#include <systole/common/units.hpp>

namespace systole {

struct LinkConfig {
  Frequency clock = 1_GHz;
  Bandwidth bandwidth = 16_GBps;  ///< Of data, in each direction.
  Cycles latency{};               ///< One way.
};

}  // namespace systole
