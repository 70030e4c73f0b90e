#include "slurm.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <sstream>
#include <systole/common/errors.hpp>
#include <systole/config/text_file.hpp>

#include "child_runs.hpp"

namespace systole::cli::slurm {
namespace {

std::string output_of(const std::string& program, std::vector<std::string> arguments) {
  const ChildResult result = run_child({std::move(arguments), ".", program});
  if (result.status != 0) {
    const std::string said = one_line(result.errors.empty() ? result.output : result.errors);
    throw InputError(fmt::format("--slurm: {}", said.starts_with(program) ? said : program + ": " + said));
  }
  return result.output;
}

std::optional<std::size_t> leading_number(std::string_view text) {
  std::size_t number = 0;
  const bool read = std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc{};
  return read ? std::optional(number) : std::nullopt;
}

std::optional<std::size_t> configured(std::string_view config, std::string_view key) {
  const std::size_t at = config.find(key);
  const std::size_t value = at == std::string_view::npos ? at : config.find_first_not_of(" =", at + key.size());
  return value == std::string_view::npos ? std::nullopt : leading_number(config.substr(value));
}

}  // namespace

std::size_t array_limit() {
  const std::string config = lower_case(output_of("scontrol", {"show", "config"}));
  const std::optional<std::size_t> size = configured(config, "maxarraysize");
  require(size.has_value(), "--slurm", "`scontrol show config` gives no MaxArraySize");
  const std::size_t limit = std::min(*size, configured(config, "max_array_tasks").value_or(*size));
  require(limit > 0, "--slurm", "this cluster allows no job arrays; run the sweep with --jobs inside one job");
  return limit;
}

std::vector<std::string> sbatch_options(std::span<const std::string> words) {
  constexpr auto kOurs = std::to_array<std::string_view>(
      {"array", "chdir", "clusters", "error", "job-name", "output", "test-only", "wait", "wrap"});
  std::vector<std::string> options;
  for (const std::string& word : words) {
    const std::string place = "--sbatch " + in_quotes(word);
    require(!word.starts_with('-'), place, "give a long option without its dashes, like partition=debug");
    require(std::ranges::count(kOurs, word.substr(0, word.find('='))) == 0, place,
            "the sweep could not follow its job with that option; drop it");
    options.push_back("--" + word);
  }
  return options;
}

std::string submit(const JobArray& array) {
  std::vector<std::string> words = array.options;
  words.insert(words.end(), {"--parsable", "--no-requeue", "--output=/dev/null", "--job-name=" + array.name,
                             fmt::format("--array=0-{}{}", array.tasks - 1,
                                         array.at_once == 0 ? "" : fmt::format("%{}", array.at_once)),
                             std::filesystem::absolute(array.script).string()});
  words.insert(words.end(), array.arguments.begin(), array.arguments.end());
  const std::string answer = one_line(output_of("sbatch", std::move(words)));
  const std::string last_word = answer.substr(answer.rfind(' ') + 1);  // A site's plug-ins may print something first.
  require(leading_number(last_word).has_value(), "--slurm", "sbatch gave no job's number, but " + in_quotes(answer));
  return last_word.substr(0, last_word.find(';'));
}

bool Task::has_ended() const {
  constexpr auto kEnds = std::to_array<std::string_view>({"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED",
                                                          "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"});
  return std::ranges::count(kEnds, state) > 0;
}

std::map<std::size_t, Task> tasks_of(const std::string& job_name) {
  // A user's own filters would hide the job, which would then seem to have ended.
  for (const char* filter : {"SQUEUE_ACCOUNT", "SQUEUE_LICENSES", "SQUEUE_PARTITION", "SQUEUE_QOS", "SQUEUE_USERS"}) {
    unsetenv(filter);
  }
  std::istringstream lines(output_of(
      "squeue", {"--noheader", "--all", "--array", "--states=all", "--name=" + job_name, "--format=%i %T %r"}));
  std::map<std::size_t, Task> tasks;
  for (std::string line; std::getline(lines, line);) {
    Task task;
    std::istringstream words(line);
    std::getline(words >> task.id >> task.state >> std::ws, task.reason);
    const std::size_t underscore = task.id.find('_');
    if (const auto index = leading_number(task.id.substr(underscore + 1)); index && underscore != std::string::npos) {
      tasks[*index] = task;
    }
  }
  return tasks;
}

}  // namespace systole::cli::slurm
