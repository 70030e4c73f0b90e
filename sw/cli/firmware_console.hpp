#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "progress.hpp"

namespace systole::cli {

/// Sends what firmware prints to stderr, in whole lines, each with its core's name if there are several cores.
class FirmwareConsole {
 public:
  explicit FirmwareConsole(Progress& progress) : progress_(progress) {}

  /// Returns its number.
  std::size_t add_core(std::string name);
  void print(std::size_t core, std::string_view text);

  /// Ends any line that firmware left open.
  void flush();

 private:
  struct Core {
    std::string name;
    std::string line;
  };

  void end_line(Core& core);

  Progress& progress_;
  std::vector<Core> cores_;
};

}  // namespace systole::cli
