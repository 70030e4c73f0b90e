#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <systole/common/units.hpp>

namespace systole {

// Each parser throws InputError that quotes the text and says what would work. The caller adds the place.

/// Reads a Frequency, Bytes, Bandwidth, Picoseconds or Cycles, like "1.5GHz", "64 mib", "1.2e3 GB/s", "0.65us" or
/// "12 cycles". The arithmetic is exact.
template <class Q>
Q parse_quantity(std::string_view text);

/// A whole number without a unit, like "128" or "1e6".
std::uint64_t parse_count(std::string_view text);

/// A non-negative real number, like "0.95", "95%" or "19/20".
double parse_ratio(std::string_view text);

/// Short text that parses back to exactly the same value.
std::string to_text(Frequency value);
std::string to_text(Bytes value);
std::string to_text(Bandwidth value);
std::string to_text(Picoseconds value);
std::string to_text(Cycles value);

}  // namespace systole
