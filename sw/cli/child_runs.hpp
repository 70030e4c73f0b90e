#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "command_line.hpp"

namespace systole::cli {

/// One call of a program, which dies with this one. Each simulation needs its own: SystemC elaborates only once.
struct ChildRun {
  std::vector<std::string> arguments;
  std::filesystem::path directory = ".";
  std::string program{};  ///< Looked for on PATH; empty for this program.
};

struct ChildResult {
  static constexpr int kNoStatus = -1;  ///< It could not start, or a signal ended it; `errors` says which.

  int status = kNoStatus;
  std::string output;
  std::string errors;
  int signal = 0;
};

/// Asked only when there is room for one more. Nothing skips that index.
using ChildSource = std::function<std::optional<ChildRun>(std::size_t)>;
using ChildEnded = std::function<void(std::size_t, const ChildResult&)>;

/// Runs them, `jobs` at a time, and hands over each one's index and result as it ends.
void run_children(std::size_t count, const ChildSource& run_at, std::size_t jobs, const ChildEnded& ended);
void run_children(std::span<const ChildRun> runs, std::size_t jobs, const ChildEnded& ended);
ChildResult run_child(const ChildRun& run);

std::filesystem::path this_program();

/// The value of --jobs, or else one for each core that this process may use.
std::size_t jobs_of(const CommandLine& line);

}  // namespace systole::cli
