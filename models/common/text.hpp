#pragma once

#include <span>
#include <string>
#include <string_view>

namespace systole {

/// `; did you mean "mxu.rows"?` for the candidate nearest to a misspelt word, or nothing if none is near.
std::string did_you_mean(std::string_view word, std::span<const std::string> candidates);

/// Like "ws, os or is".
std::string list_of(std::span<const std::string> words, std::string_view last_separator = " or ");

/// Like "1.5 MiB", to about four digits.
std::string approximate_size(double bytes);

}  // namespace systole
