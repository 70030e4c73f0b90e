#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "command_line.hpp"
#include "run_options.hpp"

namespace systole::cli {

/// A kind of workload that is a file, known by its suffix.
struct FileWorkload {
  std::vector<std::string_view> suffixes;  ///< In lower case, the usual one first.
  std::string_view noun;                   ///< Like "a launch file".
  std::string_view about;
  std::vector<Workload::Option> options;

  /// Reads the file, which is the first operand, and sets the options' workload.
  void (*use)(const CommandLine& line, RunOptions& options);

  std::vector<std::string_view> figures{};  ///< The keys that its reports may have under `model`.
};

std::span<const FileWorkload> file_workloads();

/// Null if the name has no such suffix.
const FileWorkload* file_workload_for(std::string_view name);

}  // namespace systole::cli
