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
  bool on_terminal() const { return terminal_; }
  /// Whether it is worth working out a new text.
  bool wanted() const { return terminal_ && seconds() >= next_; }
  void show(std::string_view text);
  void clear();

 private:
  static constexpr double kFirst = 2;

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool terminal_;
  double next_ = kFirst;
  bool shown_ = false;
};

}  // namespace systole::cli
