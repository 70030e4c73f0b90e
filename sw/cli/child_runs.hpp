#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace systole::cli {

/// One call of this program, in a process of its own: SystemC elaborates only once.
struct ChildRun {
  std::vector<std::string> arguments;
  std::filesystem::path directory;
};

struct ChildResult {
  static constexpr int kNoStatus = -1;  ///< It could not start, or a signal ended it; `errors` says which.

  int status = kNoStatus;
  std::string output;
  std::string errors;
};

/// Runs them, `jobs` at a time, and hands over each one's index and result as it ends.
void run_children(std::span<const ChildRun> runs, std::size_t jobs,
                  const std::function<void(std::size_t, const ChildResult&)>& ended);

/// The cores that this process may use.
std::size_t usable_cores();

}  // namespace systole::cli
