#pragma once

#include <map>
#include <memory>
#include <span>
#include <systole/common/unit.hpp>
#include <systole/host/compiled_steps.hpp>
#include <systole/report/run_record.hpp>
#include <vector>

namespace systole {
class ScalarCore;
}

namespace systole::cli {

/// Shares a compiled graph's time among its steps, which overlap, as the first chip's commands show it.
///
/// Each MXU has an equal part of every cycle, and gives it to the step that it works for. What is left goes to the step
/// that a VPU works for, or else to the earliest that has not ended. So no step seems faster than the MXUs are.
class StepTimer {
 public:
  /// It must outlive the simulation.
  StepTimer(const CompiledSteps& compiled, std::span<Unit* const> units);
  ~StepTimer();

  /// The graph is launched now.
  void start(Cycles now) { counted_ = now; }

  /// One for each run of steps that share a row. Their cycles add up to those from the start to `end`.
  std::vector<RunRecord::Step> rows(Cycles end);

 private:
  class WorkCount;
  class QueueWatch;

  struct Total {
    std::uint64_t parts = 0;  ///< Of cycles.
    std::uint64_t flops = 0;  ///< Of the chips that are counted.
    Bytes memory{};           ///< Likewise.
  };

  /// Steps in the order in which they are needed: each one's `due`, and how much earlier it comes.
  using Turn = std::pair<std::uint32_t, std::uint32_t>;

  Turn turn_of(std::uint32_t step) const { return {compiled_.steps[step].due, compiled_.steps[step].due - step}; }
  std::uint32_t awaited() const;
  void count_to(Cycles now);

  const CompiledSteps& compiled_;
  std::uint64_t chips_ = 1;
  std::map<unsigned, const ScalarCore*> first_cores_;  ///< Of the chips that are counted.
  std::vector<std::unique_ptr<WorkCount>> counts_;
  std::vector<std::unique_ptr<QueueWatch>> queues_;
  std::vector<const QueueWatch*> mxus_;
  std::vector<const QueueWatch*> vpus_;
  std::vector<Total> totals_;                 ///< By step.
  std::map<Turn, std::uint64_t> unfinished_;  ///< Commands.
  std::uint32_t latest_ = 0;                  ///< The step that last had one submitted or finished.
  Cycles counted_;
};

/// Appends a step, or adds it to the last.
void add_to_rows(std::vector<RunRecord::Step>& rows, RunRecord::Step step, bool shares_row);

}  // namespace systole::cli
