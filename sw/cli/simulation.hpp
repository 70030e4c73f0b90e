#pragma once

#include <exception>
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

#include "diagnoses.hpp"
#include "firmware_console.hpp"
#include "kernel_guard.hpp"

namespace systole::cli {

/// The one simulation of this process: a platform, with a job's firmware loaded.
class Simulation {
 public:
  struct Outcome {
    Cycles cycles;
    std::vector<std::string> failures;  ///< Empty if the program ran to its end.
    std::vector<RunRecord::Step> steps{};
  };

  Simulation(const PlatformConfig& config, const Job& job, bool values, FirmwareConsole& console);

  /// Makes a race fail the run.
  void detect_races();

  std::span<Unit* const> units() const { return units_; }

  /// Ends the run in this cycle. Only the first reason counts.
  void stop(std::vector<std::string> failures);

  HostPort& host() { return host_; }
  Cycles now() const { return platform_->clock().now(); }
  std::vector<ProbeSet*> probes() const;
  std::vector<UnitRecord> records(Cycles end) const;

  /// Launches the job and runs until it ends, fails or passes `limit`. With no limit, a user's kernel stops when it
  /// seems to loop for ever. Calls `tick` a few times a second.
  Outcome run(std::optional<Cycles> limit, const std::function<void()>& tick);

 private:
  void launch();

  /// Runs until every unit has finished what it was given.
  Outcome run_step(Cycles limit, const std::function<void()>& tick);
  void advance(Cycles limit, const std::function<void()>& tick);

  const Job& job_;
  std::unique_ptr<Platform> platform_;
  HostPort host_;
  std::vector<Unit*> units_;
  std::shared_ptr<const Program> firmware_;
  AddressBook addresses_;
  Diagnoses diagnoses_;
  std::optional<KernelGuard> guard_;
  std::optional<Outcome> fault_;
  std::exception_ptr bad_input_;
  std::optional<RaceDetector> races_;
};

}  // namespace systole::cli
