#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <systole/host/gpu/binding.hpp>
#include <systole/report/run_record.hpp>

#include "firmware_console.hpp"
#include "simulation.hpp"

namespace systole::cli {

/// Takes a job through a simulation, as its kind of platform needs.
class Launcher {
 public:
  virtual ~Launcher() = default;

  /// Runs until the job ends, fails or passes `limit`. With no limit, a user's kernel stops when it seems to loop for
  /// ever. Calls `tick` a few times a second.
  virtual Simulation::Outcome run(std::optional<Cycles> limit, const std::function<void()>& tick) = 0;

  /// How far it has come, beside the cycle; it may be empty.
  virtual std::string progress() const = 0;

  /// Adds the steps, and all else that the units' records do not tell.
  virtual void complete(RunRecord& record) const = 0;
};

/// For firmware, a bare array's commands, and traces.
std::unique_ptr<Launcher> serial_launcher(Simulation& simulation, const PlatformConfig& config, const Job& job);

std::unique_ptr<Launcher> gpu_launcher(Simulation& simulation, const GpuConfig& config, const Job& job,
                                       const BoundLaunch& launch, FirmwareConsole& console);

}  // namespace systole::cli
