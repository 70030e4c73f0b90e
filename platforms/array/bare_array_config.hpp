#pragma once

#include <systole/config/description.hpp>
#include <systole/mxu/mxu_config.hpp>

namespace systole {

struct BareArrayConfig {
  static constexpr Bytes kMemory = 1024_GiB;

  unsigned mxu_count = 1;
  MxuConfig mxu{};
};

Schema bare_array_schema();
BareArrayConfig bare_array_config(const Description& description);

}  // namespace systole
