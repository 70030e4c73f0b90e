#include "progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <iostream>

namespace systole::cli {

Progress::Progress() : terminal_(isatty(STDERR_FILENO) != 0) {}

void Progress::show(std::string_view text) {
  if (terminal_ && seconds() >= kFirst) {
    std::cerr << fmt::format("\r{:.0f} s: {}\x1b[K", seconds(), text);
    shown_ = true;
    next_ = seconds() + 0.1;
  }
}

void Progress::clear() {
  if (shown_) {
    std::cerr << "\r\x1b[K";
    shown_ = false;
  }
}

}  // namespace systole::cli
