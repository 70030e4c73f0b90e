#pragma once

#include <cstdint>
#include <string_view>
#include <systole/numerics/data_type.hpp>

namespace systole {

/// The bits of one element, from text like "-3", "0xff", "1e-6", "-.inf" or "true". A float is rounded to its type.
/// Throws InputError if it is no such number, or does not fit.
std::uint64_t parse_element(DataType type, std::string_view text);

}  // namespace systole
