#include "sweep_progress.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iostream>

namespace systole::cli {
namespace {

std::string rough_duration(double seconds) {
  if (seconds < 100) {
    return fmt::format("{:.0f} s", std::ceil(seconds));
  }
  return seconds < 6000 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

}  // namespace

void SweepProgress::show(std::size_t done, std::string_view more) {
  constexpr std::size_t kBarWidth = 20;
  constexpr double kLongestSilence = 60;
  const double now = line_.seconds();
  std::string text = fmt::format("{} of {} points", done, points_);
  if (done > resumed_ && done < points_) {
    const double each = now / static_cast<double>(done - resumed_);
    text += fmt::format(", {} left", rough_duration(each * static_cast<double>(points_ - done)));
  }
  text += more.empty() ? "" : fmt::format("; {}", more);
  if (line_.on_terminal()) {
    line_.show(fmt::format("[{:<{}}] {}", std::string(kBarWidth * done / points_, '#'), kBarWidth, text));
  } else if (now >= next_log_) {
    std::cerr << fmt::format("systole: {}\n", text);
    next_log_ = now + std::min(now, kLongestSilence);
  }
}

void SweepProgress::say(const std::string& line) {
  if (said_.insert(line).second) {
    line_.clear();
    std::cerr << line << '\n';
  }
}

}  // namespace systole::cli
