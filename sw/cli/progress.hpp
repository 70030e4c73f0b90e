#pragma once

#include <chrono>
#include <string_view>

namespace systole::cli {

/// One line on stderr that rewrites itself. It shows only on a terminal, and only after two seconds.
class Progress {
 public:
  Progress();
  ~Progress() { clear(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }
  bool wanted() const { return terminal_ && seconds() >= 2; }
  void show(std::string_view text);
  void clear();

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool terminal_;
  bool shown_ = false;
};

}  // namespace systole::cli
