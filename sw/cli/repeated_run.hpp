#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <systole/config/description.hpp>
#include <systole/host/output_file.hpp>
#include <vector>

#include "child_runs.hpp"
#include "command_line.hpp"
#include "run_options.hpp"

namespace systole::cli {

/// What the runs of a comparison or a sweep have in common: a workload, and options of `run`.
class RepeatedRun {
 public:
  /// A command's own flags, then those of `run` that have other names.
  static std::vector<Flag> flags_with(std::span<const Flag> own);

  /// True of those that write its files, or stop it for a debugger.
  static bool suits_only_one_run(const Flag& flag);

  /// Throws InputError for an option that suits only one run.
  RepeatedRun(std::string_view command, const CommandLine& line, std::span<const Flag> own);

  const std::string& workload() const { return workload_; }

  /// Each like "--m=128", in an order that does not depend on the user's.
  const std::vector<std::string>& options() const { return options_; }

  /// Takes out a flag, like "--m", or an override, like "--set=clock". False if it was not there.
  bool drop(std::string_view name);

  /// With further options, and the report on stdout.
  ChildRun with(std::span<const std::string> more) const;

  /// These refuse what every run would refuse, and note the files that the runs will read.
  RunOptions inspect(std::span<const std::string> more = {});
  Description inspect_platform(const std::string& name, std::span<const std::string> overrides);

  /// The workload's files, and those of its buffers.
  const std::vector<std::filesystem::path>& inputs() const { return inputs_; }

  /// Throws InputError if the runs read that file, or it has been claimed before.
  void claim_output(const std::filesystem::path& path);
  std::optional<OutputFile> open_output(const std::optional<std::string>& path);

 private:
  std::vector<std::string> words(std::span<const std::string> more) const;

  std::string workload_;
  std::vector<std::string> options_;
  std::vector<std::filesystem::path> inputs_;
  std::vector<std::filesystem::path> taken_;
};

}  // namespace systole::cli
