#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <systole/pod/slice.hpp>
#include <vector>

// How users write slices. Each parser throws InputError that says what would work; the caller adds the place.
namespace systole {

inline constexpr unsigned kMostChips = 16384;

/// Like "4x4x8" or "8". Each is at least 1.
std::vector<std::uint64_t> parse_sizes(std::string_view text);

/// It stops growing at 2^62.
std::uint64_t product_of(std::span<const std::uint64_t> sizes);

/// What lies between commas or spaces.
std::vector<std::string_view> items_of(std::string_view text);

unsigned parse_chip_number(std::string_view text);

/// Each rank's chip, from "identity", "reversed", "random" or a list like "0,2,1,3". Empty for the identity.
std::vector<std::uint32_t> parse_placement(std::string_view text, unsigned chips, std::uint64_t seed);

}  // namespace systole
