#include "firmware_console.hpp"

#include <iostream>

namespace systole::cli {

std::size_t FirmwareConsole::add_core(std::string name) {
  cores_.push_back({std::move(name), {}});
  return cores_.size() - 1;
}

void FirmwareConsole::print(std::size_t core, std::string_view text) {
  constexpr std::size_t kLongestLine = 1U << 16U;
  Core& its = cores_[core];
  for (const char letter : text) {
    if (letter != '\n') {
      its.line += letter;
    }
    if (letter == '\n' || its.line.size() == kLongestLine) {
      end_line(its);
    }
  }
}

void FirmwareConsole::flush() {
  for (Core& core : cores_) {
    if (!core.line.empty()) {
      end_line(core);
    }
  }
}

void FirmwareConsole::end_line(Core& core) {
  progress_.clear();
  std::cerr << (cores_.size() > 1 ? core.name + ": " : "") + core.line + '\n';
  core.line.clear();
}

}  // namespace systole::cli
