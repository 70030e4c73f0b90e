#pragma once

#include <functional>
#include <memory>
#include <string>
#include <systole/base/platform.hpp>
#include <systole/catalog/platform_config.hpp>
#include <systole/host/host_port.hpp>
#include <systole/host/job.hpp>
#include <systole/tpu/race_detector.hpp>
#include <vector>

#include "diagnoses.hpp"
#include "firmware_console.hpp"

namespace systole::cli {

/// The one simulation of this process: a platform, with a job's firmware loaded.
class Simulation {
 public:
  struct Outcome {
    Cycles cycles;
    std::vector<std::string> failures;  ///< Empty if the program ran to its end.
  };

  static constexpr Cycles kCheckpoint{1U << 14U};

  Simulation(const PlatformConfig& config, const std::optional<Slice>& slice, const Job& job, bool values,
             FirmwareConsole& console);
  ~Simulation();

  /// Makes a race fail the run.
  void detect_races();

  std::span<Unit* const> units() const { return units_; }

  /// Ends the run in this cycle. Only the first reason counts.
  void stop(std::vector<std::string> failures);

  Platform& platform() { return *platform_; }
  const AddressBook& addresses() const { return addresses_; }
  const Diagnoses& diagnoses() const { return diagnoses_; }
  const Program* firmware() const { return firmware_.get(); }  ///< Null if there is none.
  HostPort& host() { return host_; }
  Cycles now() const { return platform_->clock().now(); }
  std::vector<ProbeSet*> probes() const;
  std::vector<UnitRecord> records(Cycles end) const;

  /// `action` is called before each cycle that is a multiple of kCheckpoint, while there is work.
  void at_checkpoints(std::function<void()> action) { checkpoint_ = std::move(action); }

  void wait_until(Cycles cycle);

  /// Runs until every unit has finished what it was given, or one fails, or `limit` is passed. Calls `tick` a few times
  /// a second.
  Outcome run_dry(Cycles limit, const std::function<void()>& tick);

  /// For a run that was stopped because it seemed endless, adds what the units were doing.
  void explain_endless(Outcome& outcome) const;

 private:
  void advance(Cycles limit, const std::function<void()>& tick);

  std::unique_ptr<Platform> platform_;
  HostPort host_;
  std::vector<Unit*> units_;
  std::shared_ptr<const Program> firmware_;
  AddressBook addresses_;
  Diagnoses diagnoses_;
  std::optional<Outcome> fault_;
  std::function<void()> checkpoint_;
  std::optional<RaceDetector> races_;
};

}  // namespace systole::cli
