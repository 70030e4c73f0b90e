#pragma once

#include <memory>

#include "run_files.hpp"
#include "run_options.hpp"
#include "simulation.hpp"

namespace systole {
struct RunRecord;
}

namespace systole::cli {

/// Follows a run for its verdict, and for --perfetto and --html if they were asked for.
class RunWatch {
 public:
  /// Make it after any waveforms have chosen their probes, and before the units get work.
  RunWatch(Simulation& simulation, const PlatformConfig& config, const Job& job, const RunOptions& options,
           RunFiles& files);
  ~RunWatch();

  /// Ends the timelines, and adds the verdict if the program finished. The record has its steps, units and slice.
  void complete(RunRecord& record);

  /// Does nothing without --html.
  void write_page(const RunRecord& record) const;

 private:
  class Watchers;

  std::unique_ptr<Watchers> watchers_;
};

}  // namespace systole::cli
