#pragma once

#include <span>
#include <string>

namespace systole::cli {

/// Prints each on stderr, unless it was printed before: a sweep reads the same files for every point.
void warn_once(std::span<const std::string> warnings);

}  // namespace systole::cli
