#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <systole/host/gpu/gpu_launch.hpp>
#include <systole/numerics/data_type.hpp>

namespace systole {

/// The bits of one element, from text like "-3", "0xff", "1e-6", "-.inf" or "true". A float is rounded to its type.
/// Throws InputError if it is no such number, or does not fit.
std::uint64_t parse_element(DataType type, std::string_view text);
std::uint64_t parse_element(ScalarType type, std::string_view text);

/// Text that parses back to the same bits, but for a NaN's payload.
std::string to_text(const NumberArgument& number);

}  // namespace systole
