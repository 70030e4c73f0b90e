#pragma once

#include <systole/config/description.hpp>
#include <systole/pod/ici_config.hpp>
#include <vector>

namespace systole {

std::vector<Setting> ici_settings();

/// Throws InputError, naming the place, for a setting that makes no sense in any slice.
IciConfig ici_config(const Description& description);

}  // namespace systole
