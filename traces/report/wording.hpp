#pragma once

#include <iosfwd>
#include <string>
#include <string_view>

namespace systole::report {

/// Never rounds something to nothing, or most to all.
std::string percent(double share);

/// Like "1.5 GB/s".
std::string rate(double per_second, std::string_view unit);

void write_line(std::ostream& out, std::string_view label, std::string_view text);

}  // namespace systole::report
