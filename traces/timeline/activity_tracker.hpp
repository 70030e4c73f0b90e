#pragma once

#include <memory>
#include <span>
#include <systole/report/run_record.hpp>
#include <systole/timeline/activity.hpp>
#include <systole/timeline/watching.hpp>

namespace systole {

/// Turns units' probes and commands into slices, arrows and traffic, as they happen. It cannot follow a reset.
class ActivityTracker : public LandingListener {
 public:
  /// Announces a track for each unit. Make it before they get work, and keep it while they run.
  ActivityTracker(std::span<Unit* const> units, CycleWindow window, SiteNamer place, ActivityListener& listener);
  ~ActivityTracker() override;

  void on_landed(const Unit& queue, std::uint64_t command, const Unit& peer, Cycles latency, Cycles at) override;

  /// Ends what is still open, and adds the steps: a track for each of a GPU's streams, or one for steps in series.
  void finish(Cycles end, std::span<const RunRecord::Step> steps);

 private:
  struct Shared;
  class Track;
  class StateTrack;
  class SpanTrack;

  void add_steps(std::span<const RunRecord::Step> steps);

  std::unique_ptr<Shared> shared_;
  std::vector<std::unique_ptr<Track>> tracks_;
};

}  // namespace systole
