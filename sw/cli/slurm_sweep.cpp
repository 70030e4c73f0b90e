#include "slurm_sweep.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <random>
#include <set>
#include <systole/common/errors.hpp>
#include <systole/config/quantity.hpp>
#include <systole/config/text_file.hpp>
#include <thread>

#include "run_summary.hpp"
#include "slurm.hpp"
#include "slurm_folder.hpp"

namespace systole::cli {
namespace {

using namespace std::chrono_literals;

/// Follows one job to its end, and moves its rows into the table as they come.
class JobWatch {
 public:
  JobWatch(SlurmFolder& folder, const SlurmFolder::Plan& plan, const SweepRows& rows, SweepTable& table,
           SweepProgress& progress)
      : folder_(folder), plan_(plan), rows_(rows), table_(table), progress_(progress) {}

  /// Of a job that is `taken_over`, the tasks that have already ended leave their points to be submitted again.
  void follow(bool taken_over) {
    if (taken_over) {
      known_ = slurm::tasks_of(plan_.job_name);
    }
    for (std::size_t task = 0; task < plan_.tasks; ++task) {
      collect(task);
      if (!taken_over || is_alive(task)) {
        open_.insert(task);
      }
    }
    if (taken_over && !open_.empty()) {
      const std::string& id = known_.begin()->second.id;
      progress_.say(fmt::format("systole: Slurm job {} is still at work on this sweep", id.substr(0, id.find('_'))));
    }
    const Clock::time_point start = Clock::now();
    while (!open_.empty()) {
      // A controller serves a whole cluster, so the longer a job takes, the less often it is asked.
      std::this_thread::sleep_for(std::clamp<Clock::duration>((Clock::now() - start) / 20, 250ms, 15s));
      if (ask_slurm()) {
        std::erase_if(open_, [this](std::size_t task) { return settle(task); });
        progress_.show(table_.finished(), activity());
      }
    }
    folder_.remove(plan_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr Clock::duration kLongestOutage = 10min;
  /// How long a network file system may take to show what another machine wrote.
  static constexpr Clock::duration kLongestLag = 90s;

  bool ask_slurm() {
    try {
      known_ = slurm::tasks_of(plan_.job_name);
      last_answer_ = Clock::now();
      return true;
    } catch (const InputError& error) {
      if (Clock::now() - last_answer_ > kLongestOutage) {
        throw;
      }
      progress_.say(fmt::format("systole: warning: {}; still trying", error.what()));
      return false;
    }
  }

  bool is_alive(std::size_t task) const { return known_.contains(task) && !known_.at(task).has_ended(); }
  bool is_in(std::size_t task, std::string_view state) const {
    return known_.contains(task) && known_.at(task).state == state;
  }

  void collect(std::size_t task) {
    folder_.collect(task, [this](std::size_t point, const SweepRows::Cells& cells) { table_.add(point, cells); });
  }

  /// True once nothing more will come of the task.
  bool settle(std::size_t task) {
    if (!is_in(task, "PENDING")) {
      collect(task);
    }
    if (is_alive(task)) {
      return false;
    }
    std::vector<std::size_t> lost = plan_.points_of(task);
    std::erase_if(lost, [this](std::size_t point) { return table_.has(point); });
    if (lost.empty()) {
      return true;
    }
    if (is_in(task, "COMPLETED") &&
        Clock::now() - completed_.try_emplace(task, Clock::now()).first->second < kLongestLag) {
      return false;
    }
    const std::string error = error_text(RunOutcome::kNotRun, fate_of(task));
    for (const std::size_t point : lost) {
      table_.add(point, rows_.failed_row(point, error));
    }
    return true;
  }

  std::string fate_of(std::size_t task) const {
    if (!known_.contains(task)) {
      return fmt::format("Slurm task {} was cancelled, or is otherwise gone from the queue", task);
    }
    const slurm::Task& ended = known_.at(task);
    std::string fate = fmt::format("Slurm task {} ended as {}", ended.id, lower_case(ended.state));
    if (ended.state == "FAILED") {
      const std::string why =
          folder_.last_logged(task).value_or("it left no log; do the nodes see the table's folder?");
      fate += why.empty() ? "" : ": " + why;
    } else if (ended.state == "TIMEOUT") {
      fate += "; give more --tasks, or --sbatch time=MINUTES";
    } else if (ended.state == "OUT_OF_MEMORY") {
      fate += "; give --sbatch mem=SIZE";
    }
    return fate;
  }

  std::string activity() const {
    std::size_t running = 0;
    std::size_t waiting = 0;
    std::string reason;
    for (const auto& [index, task] : known_) {
      running += task.state == "RUNNING" ? 1U : 0U;
      waiting += task.state == "PENDING" ? 1U : 0U;
      reason = task.state == "PENDING" ? task.reason : reason;
    }
    return running > 0 || waiting == 0 ? fmt::format("{} running", running) : "waiting: " + one_line(reason);
  }

  SlurmFolder& folder_;
  const SlurmFolder::Plan& plan_;
  const SweepRows& rows_;
  SweepTable& table_;
  SweepProgress& progress_;
  std::map<std::size_t, slurm::Task> known_;
  std::set<std::size_t> open_;
  std::map<std::size_t, Clock::time_point> completed_;
  Clock::time_point last_answer_ = Clock::now();
};

std::size_t task_count(const SlurmRequest& request, std::size_t points, SweepProgress& progress) {
  // A scheduler takes seconds to start a task, and most points take less.
  constexpr std::size_t kUsualTasks = 64;
  const std::size_t wanted = std::min(request.tasks.value_or(kUsualTasks), points);
  const std::size_t limit = slurm::array_limit();
  if (request.tasks && wanted > limit) {
    progress.say(fmt::format("systole: warning: this cluster's arrays have at most {} tasks", limit));
  }
  return std::min(wanted, limit);
}

std::optional<std::uint64_t> count_in_environment(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? std::nullopt : std::optional(in_context(name, [&] { return parse_count(text); }));
}

}  // namespace

void run_on_slurm(const SlurmRequest& request, const SweepRows& rows, SweepTable& table, SweepProgress& progress) {
  SlurmFolder folder(table.path(), rows);
  if (const std::optional<SlurmFolder::Plan> earlier = folder.plan()) {
    JobWatch(folder, *earlier, rows, table, progress).follow(true);
  }
  // The name is on disk before the job exists, so no moment of a kill can orphan it.
  SlurmFolder::Plan plan{rows.sweep().fingerprint(), fmt::format("systole-{:08x}", std::random_device{}()), 1, {}};
  for (std::size_t point = 0; point < rows.sweep().size(); ++point) {
    if (!table.has(point)) {
      plan.points.push_back(point);
    }
  }
  if (plan.points.empty()) {
    return;
  }
  plan.tasks = task_count(request, plan.points.size(), progress);
  slurm::JobArray array{plan.job_name,          plan.tasks,      request.at_once,
                        request.sbatch_options, folder.script(), request.task_command};
  array.arguments.insert(array.arguments.begin(), std::filesystem::absolute(folder.path()).string());
  std::string job;
  try {
    folder.create(plan);
    job = slurm::submit(array);
  } catch (const InputError&) {
    folder.remove(plan);
    throw;
  }
  progress.say(fmt::format("systole: Slurm job {0} runs {1} points in {2} tasks; `scancel {0}` ends it", job,
                           plan.points.size(), plan.tasks));
  JobWatch(folder, plan, rows, table, progress).follow(false);
}

bool run_slurm_task(const std::filesystem::path& table, const SweepRows& rows) {
  constexpr std::uint64_t kMostAtOnce = 256;
  const SlurmFolder folder(table, rows);
  const std::optional<SlurmFolder::Plan> plan = folder.plan();
  const std::optional<std::uint64_t> task = count_in_environment("SLURM_ARRAY_TASK_ID");
  require(plan && task && *task < plan->tasks, "--slurm-task", "it is for the jobs that --slurm submits");
  const std::vector<std::size_t> points = plan->points_of(*task);
  RowFile file(folder.rows_file(*task));
  bool whole = true;
  const auto ended = [&](std::size_t index, const ChildResult& result) {
    if (result.signal == SIGTERM) {  // Slurm is ending the task, and will say why.
      whole = false;
      return;
    }
    file.append(SlurmFolder::record(points[index], rows.row(points[index], RunSummary(result))));
  };
  run_children(
      points.size(), [&](std::size_t index) { return rows.sweep().run_at(points[index]); },
      std::clamp<std::uint64_t>(count_in_environment("SLURM_CPUS_PER_TASK").value_or(1), 1, kMostAtOnce), ended);
  return whole;
}

}  // namespace systole::cli
