#pragma once

#include <systole/common/cost_record.hpp>
#include <systole/config/description.hpp>

namespace systole {

/// Of whole chips, whether or not a run uses all their cores.
AreaRecord estimate_area(const Description& description, unsigned chips = 1);

}  // namespace systole
