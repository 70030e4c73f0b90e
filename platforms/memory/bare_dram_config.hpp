#pragma once

#include <systole/config/description.hpp>
#include <systole/dram/dram_config.hpp>

namespace systole {

struct BareDramConfig {
  Frequency clock = 1_GHz;  ///< That of a trace's cycles.
  DramConfig hbm{};
};

Schema bare_dram_schema();
BareDramConfig bare_dram_config(const Description& description);

}  // namespace systole
