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

void write_line(std::ostream& out, std::string_view label, std::string_view text) {
  out << fmt::format("  {:<13}{}\n", label, text);
}

}  // namespace systole::report
