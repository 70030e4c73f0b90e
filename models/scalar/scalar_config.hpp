#pragma once

#include <systole/common/port_config.hpp>
#include <systole/common/units.hpp>
#include <systole/hal/torus.hpp>

namespace systole {

struct ScalarConfig {
  /// What firmware reads in the control registers.
  struct Surroundings {
    unsigned core_index = 0;
    unsigned core_count = 1;
    unsigned mxu_count = 0;
    unsigned dma_count = 0;
    Bytes vmem_size{};
    unsigned vpu_count = 0;
    unsigned chip = 0;
    unsigned rank = 0;
    unsigned port_count = 0;
    hal::Torus slice{};
  };

  Frequency clock = 1_GHz;
  Bytes instruction_memory = 1_MiB;
  Bytes data_memory = 64_KiB;  ///< Constants and variables from the bottom, the stack from the top.
  Cycles launch{};             ///< From the write to `start` until the first instruction.
  Surroundings surroundings{};
  PortConfig port{};
};

}  // namespace systole
