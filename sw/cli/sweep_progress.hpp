#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>

#include "progress.hpp"

namespace systole::cli {

/// A bar with the time left, on a terminal. A log gets plain lines, ever further apart.
class SweepProgress {
 public:
  /// `resumed` points were done before, and so say nothing of the pace.
  SweepProgress(std::size_t points, std::size_t resumed) : points_(points), resumed_(resumed) {}

  void show(std::size_t done, std::string_view more = "");

  /// A line of its own, unless it has been said before.
  void say(const std::string& line);
  void clear() { line_.clear(); }

 private:
  Progress line_;
  std::size_t points_;
  std::size_t resumed_;
  double next_log_ = 2;
  std::set<std::string> said_;
};

}  // namespace systole::cli
