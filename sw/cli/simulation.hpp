#pragma once

#include <functional>
#include <memory>
#include <string>
#include <systole/base/platform.hpp>
#include <systole/catalog/platform_config.hpp>
#include <systole/host/host_port.hpp>
#include <systole/host/job.hpp>
#include <systole/report/run_record.hpp>
#include <systole/tpu/race_detector.hpp>
#include <vector>

namespace systole::cli {

/// The one simulation of this process: a platform, with a job's firmware loaded.
class Simulation {
 public:
  struct Outcome {
    Cycles cycles;
    std::vector<std::string> failures;  ///< Empty if the program ran to its end.
    std::vector<RunRecord::Step> steps{};
  };

  Simulation(const PlatformConfig& config, const Job& job, bool values);

  /// Makes a race fail the run.
  void detect_races();

  HostPort& host() { return host_; }
  Cycles now() const { return platform_->clock().now(); }
  std::vector<ProbeSet*> probes() const;
  std::vector<UnitRecord> records(Cycles end) const;

  /// Launches the job and runs until it ends, fails or passes `limit`. Calls `tick` a few times a second.
  Outcome run(Cycles limit, const std::function<void()>& tick);

 private:
  /// Runs until every unit has finished what it was given.
  Outcome run_step(Cycles limit, const std::function<void()>& tick);
  void advance(Cycles limit, const std::function<void()>& tick);
  std::string worded(const Unit& unit, const Diagnosis& diagnosis) const;
  std::string worded(const Race::Side& side) const;
  std::string place_of(hal::Site site) const;
  void stop(std::vector<std::string> failures);
  std::vector<std::string> unfinished() const;

  const Job& job_;
  std::unique_ptr<Platform> platform_;
  HostPort host_;
  std::vector<Unit*> units_;
  std::shared_ptr<const Program> firmware_;
  std::optional<Outcome> fault_;
  std::optional<RaceDetector> races_;
};

}  // namespace systole::cli
