#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace systole::cli {

inline constexpr std::size_t kMostSweepPoints = 100'000;

/// The items of a list like `32,64,"0-1,4-5"`. With `ranges`, an item FROM:TO:STEP or FROM:TO:xFACTOR gives all its
/// values. Throws InputError for an empty or repeated value, a bad range, or more than kMostSweepPoints.
std::vector<std::string> sweep_values(std::string_view list, bool ranges);

}  // namespace systole::cli
