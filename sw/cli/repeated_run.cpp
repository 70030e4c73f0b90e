#include "repeated_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <systole/common/errors.hpp>

#include "installation.hpp"

namespace systole::cli {
namespace {

void refuse_pipe(const std::filesystem::path& path) {
  std::error_code unknown;
  require(!std::filesystem::is_other(path, unknown), path.string(),
          "every run reads it anew, which a pipe or a device does not allow; save it as a file");
}

}  // namespace

bool RepeatedRun::suits_only_one_run(const Flag& flag) {
  constexpr auto kNames = std::to_array<std::string_view>({"out", "gdb", "dump-plan"});
  return flag.value_name == "FILE" || flag.value_name == "FOLDER" || flag.name.starts_with("trace-") ||
         std::ranges::count(kNames, flag.name) > 0;
}

std::vector<Flag> RepeatedRun::flags_with(std::span<const Flag> own) {
  std::vector<Flag> flags(own.begin(), own.end());
  for (Flag& flag : flags_of_run()) {
    if (std::ranges::count(own, flag.name, &Flag::name) == 0) {
      flags.push_back(std::move(flag));
    }
  }
  return flags;
}

RepeatedRun::RepeatedRun(std::string_view command, const CommandLine& line, std::span<const Flag> own) {
  if (line.operands().empty()) {
    throw InputError(fmt::format("{} needs a workload; `systole run --help` lists them", command));
  }
  line.allow_operands(1);
  workload_ = line.operands().front();
  const std::vector<Flag> flags = flags_with(own);
  for (const Flag& flag : std::span(flags).subspan(own.size())) {
    const std::string name = "--" + flag.name;
    require(!line.has(flag.name) || !suits_only_one_run(flag), name,
            fmt::format("it is for a single run, and {} makes several; use it with `systole run`", command));
    for (const std::string& value : line.values(flag.name)) {
      options_.push_back(flag.value_name.empty() ? name : fmt::format("{}={}", name, value));
      if (!flag.repeats) {
        break;
      }
    }
  }
}

bool RepeatedRun::drop(std::string_view name) {
  const std::string start = std::string(name) + '=';
  return std::erase_if(options_, [&](const std::string& word) { return word == name || word.starts_with(start); }) > 0;
}

std::vector<std::string> RepeatedRun::words(std::span<const std::string> more) const {
  std::vector<std::string> all = options_;
  all.insert(all.end(), more.begin(), more.end());
  all.insert(all.end(), {"--", workload_});
  return all;
}

ChildRun RepeatedRun::with(std::span<const std::string> more) const {
  ChildRun run{words(more)};
  run.arguments.insert(run.arguments.begin(), {"run", "--json=-"});
  return run;
}

RunOptions RepeatedRun::inspect(std::span<const std::string> more) {
  RunOptions parsed = parse_run_options(words(more)).value();
  inputs_ = parsed.workload_files;
  for (const RunOptions::Files* files : {&parsed.inputs, &parsed.expected}) {
    for (const auto& [buffer, path] : *files) {
      inputs_.emplace_back(path);
    }
  }
  for (const std::filesystem::path& path : inputs_) {
    refuse_pipe(path);
    std::error_code unknown;
    require(std::filesystem::exists(path, unknown), path.string(), "there is no such file");
    taken_.push_back(path);
  }
  return parsed;
}

Description RepeatedRun::inspect_platform(const std::string& name, std::span<const std::string> overrides) {
  refuse_pipe(name);
  if (std::error_code unknown; std::filesystem::exists(name, unknown)) {
    taken_.emplace_back(name);
  }
  return load_platform(name, overrides);
}

void RepeatedRun::claim_output(const std::filesystem::path& path) {
  require(std::ranges::none_of(taken_, [&](const auto& other) { return same_regular_file(path, other); }),
          path.string(), "this command already reads or writes that file; choose another name");
  taken_.push_back(path);
}

std::optional<OutputFile> RepeatedRun::open_output(const std::optional<std::string>& path) {
  if (!path) {
    return std::nullopt;
  }
  require(*path != "-", "-", "give a file's name; only --json can go to stdout");
  claim_output(*path);
  return OutputFile(*path);
}

}  // namespace systole::cli
