#pragma once

#include <systole/common/units.hpp>

namespace systole {

struct LinkConfig {
  Frequency clock = 1_GHz;
  Bandwidth bandwidth = 16_GBps;  ///< In each direction, overhead included.
  Cycles latency{};               ///< One way.
  Bytes payload = 256_B;          ///< The most data in one packet.
  Bytes overhead{};               ///< What each packet adds on the wires.
  Bytes buffer = Bytes::max();    ///< At the receiving end. Data is sent only when it has room there.
};

}  // namespace systole
