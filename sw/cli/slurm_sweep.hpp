#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "sweep_progress.hpp"
#include "sweep_table.hpp"

namespace systole::cli {

struct SlurmRequest {
  std::optional<std::size_t> tasks;
  std::size_t at_once = 0;  ///< 0 leaves it to the cluster.
  std::vector<std::string> sbatch_options;
  std::vector<std::string> task_command;  ///< It must come to run_slurm_task(), with the same sweep and table.
};

/// Gives every point a row, through a job array. It first gathers a job that an earlier command left.
void run_on_slurm(const SlurmRequest& request, const SweepRows& rows, SweepTable& table, SweepProgress& progress);

/// One task of that array. False if it left some of its points.
bool run_slurm_task(const std::filesystem::path& table, const SweepRows& rows);

}  // namespace systole::cli
