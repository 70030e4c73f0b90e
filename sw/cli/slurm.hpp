#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

/// Slurm, through its own commands. No shell sees the words. Each function throws InputError if its command fails.
namespace systole::cli::slurm {

/// The most tasks in one job array on this cluster.
std::size_t array_limit();

/// From users' words like "partition=debug". Refuses those that a JobArray sets itself.
std::vector<std::string> sbatch_options(std::span<const std::string> words);

struct JobArray {
  std::string name;
  std::size_t tasks = 1;
  std::size_t at_once = 0;  ///< 0 for as many as the cluster will run.
  std::vector<std::string> options;
  std::filesystem::path script;
  std::vector<std::string> arguments;
};

/// Gives the job's number.
std::string submit(const JobArray& array);

struct Task {
  std::string id;      ///< Like "12_3".
  std::string state;   ///< Like "PENDING" or "TIMEOUT".
  std::string reason;  ///< Why it waits.

  bool has_ended() const;
};

/// By index. Slurm forgets a task some minutes after it ends, and may at once if it never started.
std::map<std::size_t, Task> tasks_of(const std::string& job_name);

}  // namespace systole::cli::slurm
