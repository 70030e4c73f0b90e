#include <fmt/core.h>

#include <algorithm>
#include <ostream>
#include <systole/report/wording.hpp>

namespace systole::report {

std::string percent(double share) {
  if (share > 0 && share < 0.0005) {
    return "<0.1%";
  }
  return fmt::format("{:.1f}%", share < 1 ? std::min(100 * share, 99.9) : 100 * share);
}

std::string rate(double per_second, std::string_view unit) {
  const char* prefix = "kMGTPE";
  for (per_second /= 1000; per_second >= 1000 && prefix[1] != 0; per_second /= 1000) {
    ++prefix;
  }
  return fmt::format("{:.4g} {}{}/s", per_second, *prefix, unit);
}

void write_line(std::ostream& out, std::string_view label, std::string_view text) {
  out << fmt::format("  {:<13}{}\n", label, text);
}

}  // namespace systole::report
