#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sweep_rows.hpp"

namespace systole::cli {

/// Where a sweep and its job's tasks meet: the plan, the script, and each task's rows and log.
class SlurmFolder {
 public:
  struct Plan {
    std::string fingerprint;
    std::string job_name;
    std::size_t tasks = 1;
    std::vector<std::size_t> points;

    /// Dealt out in turn, since neighbours take alike times.
    std::vector<std::size_t> points_of(std::size_t task) const;
  };

  /// It is beside the table, and named after it.
  SlurmFolder(const std::filesystem::path& table, const SweepRows& rows);

  const std::filesystem::path& path() const { return path_; }

  /// It takes the folder, and then the words of the command to run.
  std::filesystem::path script() const { return path_ / "task.sh"; }
  std::filesystem::path rows_file(std::size_t task) const;

  /// Nothing if there is none. Throws InputError if it is another sweep's.
  std::optional<Plan> plan() const;
  void create(const Plan& plan) const;

  /// Removes only what a sweep puts there.
  void remove(const Plan& plan);

  /// A line for rows_file().
  static std::string record(std::size_t point, const SweepRows::Cells& cells);

  /// Hands over the rows that a task has written since the last call.
  void collect(std::size_t task, const std::function<void(std::size_t, const SweepRows::Cells&)>& take);

  /// Nothing if the task has no log.
  std::optional<std::string> last_logged(std::size_t task) const;

 private:
  std::filesystem::path plan_file() const { return path_ / "plan.json"; }
  std::filesystem::path log_file(std::size_t task) const;

  std::filesystem::path path_;
  const SweepRows& rows_;
  std::map<std::size_t, std::streamoff> collected_;  ///< Bytes, by task.
};

}  // namespace systole::cli
