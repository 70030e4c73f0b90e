#include "slurm_folder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <systole/common/errors.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/output_file.hpp>

namespace systole::cli {
namespace {

/// Users' text reaches it only as arguments. It opens the log itself because sbatch would expand a % in the path.
constexpr std::string_view kTaskScript = R"(#!/bin/sh
log="$1/task-$SLURM_ARRAY_TASK_ID.log"
shift
exec "$@" >"$log" 2>&1
)";

void write_whole_file(const std::filesystem::path& path, std::string_view text) {
  OutputFile file(path);
  file.stream() << text;
  file.commit();
}

}  // namespace

std::vector<std::size_t> SlurmFolder::Plan::points_of(std::size_t task) const {
  std::vector<std::size_t> own;
  for (std::size_t i = task; i < points.size(); i += tasks) {
    own.push_back(points[i]);
  }
  return own;
}

SlurmFolder::SlurmFolder(const std::filesystem::path& table, const SweepRows& rows)
    : path_(table.string() + ".slurm"), rows_(rows) {}

std::filesystem::path SlurmFolder::rows_file(std::size_t task) const {
  return path_ / fmt::format("task-{}.rows", task);
}
std::filesystem::path SlurmFolder::log_file(std::size_t task) const { return path_ / fmt::format("task-{}.log", task); }

std::optional<SlurmFolder::Plan> SlurmFolder::plan() const {
  if (std::error_code unknown; !std::filesystem::exists(plan_file(), unknown)) {
    return std::nullopt;
  }
  const std::string text = read_text_file(plan_file(), 1_MiB);
  Plan saved;
  try {
    const nlohmann::json json = nlohmann::json::parse(text);
    json.at("fingerprint").get_to(saved.fingerprint);
    json.at("job_name").get_to(saved.job_name);
    json.at("tasks").get_to(saved.tasks);
    json.at("points").get_to(saved.points);
  } catch (const nlohmann::json::exception&) {
    throw InputError(plan_file().string() + ": it is damaged; remove its folder");
  }
  const Sweep& sweep = rows_.sweep();
  require(saved.fingerprint == sweep.fingerprint() && saved.tasks > 0 && saved.tasks <= saved.points.size() &&
              std::ranges::max(saved.points) < sweep.size(),
          path_.string(),
          "its job is of a different sweep, or this one's files have changed since it was submitted; remove the "
          "folder, or give --csv another name");
  return saved;
}

void SlurmFolder::create(const Plan& plan) const {
  std::error_code error;
  std::filesystem::create_directory(path_, error);
  require(!error, path_.string(), "cannot make that folder: " + error.message());
  for (std::size_t task = 0; task < plan.tasks; ++task) {
    std::filesystem::remove(rows_file(task), error);
  }
  write_whole_file(script(), kTaskScript);
  const nlohmann::json json{
      {"fingerprint", plan.fingerprint}, {"job_name", plan.job_name}, {"tasks", plan.tasks}, {"points", plan.points}};
  write_whole_file(plan_file(), json.dump() + '\n');
}

void SlurmFolder::remove(const Plan& plan) {
  std::error_code ignored;
  for (std::size_t task = 0; task < plan.tasks; ++task) {
    std::filesystem::remove(rows_file(task), ignored);
    std::filesystem::remove(log_file(task), ignored);
  }
  for (const std::filesystem::path& own : {script(), plan_file(), path_}) {
    std::filesystem::remove(own, ignored);
  }
  collected_.clear();
}

std::string SlurmFolder::record(std::size_t point, const SweepRows::Cells& cells) {
  const nlohmann::json json{{"point", point}, {"cells", cells}};
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

void SlurmFolder::collect(std::size_t task, const std::function<void(std::size_t, const SweepRows::Cells&)>& take) {
  std::ifstream file(rows_file(task), std::ios::binary);
  file.seekg(collected_[task]);
  for (std::string line; std::getline(file, line) && !file.eof();) {
    collected_[task] += std::ssize(line) + 1;
    std::size_t point = 0;
    SweepRows::Cells cells;
    try {
      const nlohmann::json json = nlohmann::json::parse(line);
      json.at("point").get_to(point);
      json.at("cells").get_to(cells);
    } catch (const nlohmann::json::exception&) {
      continue;  // Its point is then reported as not run.
    }
    if (point < rows_.sweep().size() && cells.size() == rows_.headers().size()) {
      take(point, cells);
    }
  }
}

std::optional<std::string> SlurmFolder::last_logged(std::size_t task) const {
  std::ifstream log(log_file(task));
  if (!log) {
    return std::nullopt;
  }
  std::string last;
  for (std::string line; std::getline(log, line);) {
    last = line.empty() ? last : line;
  }
  return last;
}

}  // namespace systole::cli
