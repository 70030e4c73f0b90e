#pragma once

#include <memory>
#include <span>
#include <systole/report/run_record.hpp>
#include <systole/timeline/watching.hpp>

namespace systole {

/// Follows a run, and then says what bounds it. It changes no cycle, and keeps nothing for each command.
class Judge : public LandingListener {
 public:
  /// Adds the verdict to the record of a run that has finished, and what it knows of each step's traffic.
  virtual void complete(RunRecord& run) = 0;

  void on_landed(const Unit& /*queue*/, std::uint64_t /*command*/, const Unit& /*peer*/, Cycles /*latency*/,
                 Cycles /*at*/) override {}
};

/// The one that suits these units. Make it before they get work, and keep it while they run. It cannot follow a reset.
std::unique_ptr<Judge> make_judge(std::span<Unit* const> units, const SiteNamer& place);

/// For units that take commands and signal semaphores.
std::unique_ptr<Judge> command_judge(std::span<Unit* const> units, const SiteNamer& place);

/// For GPUs. It watches all the links, and the rest of only the GPU that has this block scheduler.
std::unique_ptr<Judge> gpu_judge(Unit& scheduler, std::span<Unit* const> units);

/// For a DRAM that plays a trace.
std::unique_ptr<Judge> trace_judge(Unit& player);

/// Merges the entries of one name, drops the empty ones and sorts the rest. Then names as idle the kinds of unit that
/// own under 1% of the cycles, and whose load is under `idle_load`.
Verdict settled(const Verdict& draft, const RunRecord& run, double idle_load);

}  // namespace systole
