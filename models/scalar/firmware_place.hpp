#pragma once

#include <string>
#include <systole/scalar/hart.hpp>

namespace systole {

/// Like "at kernel.cpp:12 (pc 0x10040)": the author's own line where there is one, rather than the HAL's.
std::string place_of(const Hart& hart);

}  // namespace systole
