#include <fmt/core.h>

#include <algorithm>
#include <systole/gpu/gpu_chip.hpp>
#include <systole/host/gpu/launch_runner.hpp>

#include "kernel_records.hpp"
#include "launcher.hpp"

namespace systole::cli {
namespace {

std::uint64_t simulated_instructions(std::span<GpuChip* const> gpus) {
  std::uint64_t total = 0;
  for (const GpuChip* gpu : gpus) {
    total += gpu->simulated_instructions();
  }
  return total;
}

/// Tells a kernel that will never end from one that takes long. Progress is a block that ends. Work is a warp
/// instruction, or a cycle that passes while some are issued, so that one warp which polls slowly is caught as soon as
/// a chip full of them. It counts none of the host's time, so it gives the same verdict on every host.
class BlockWatchdog {
 public:
  static constexpr std::uint64_t kLimit = 1U << 28U;
  static constexpr std::uint64_t kPrint = 2048;

  BlockWatchdog(const Simulation& simulation, std::span<GpuChip* const> gpus) : simulation_(simulation), gpus_(gpus) {}

  void charge(std::uint64_t work) { work_ += work; }

  /// Call it at each of the simulation's checkpoints.
  bool expired() {
    const std::uint64_t instructions = simulated_instructions(gpus_);
    if (instructions != instructions_) {
      work_ += instructions - instructions_ + Simulation::kCheckpoint.count();
      instructions_ = instructions;
    }
    if (work_ < next_look_) {
      return false;
    }
    std::uint64_t blocks = 0;
    for (const UnitRecord& unit : simulation_.records(simulation_.now())) {
      blocks += unit.kind == "sm" ? unit.counter("blocks") : 0;
    }
    work_ = blocks == blocks_ ? work_ : 0;
    blocks_ = blocks;
    next_look_ = work_ + kBetweenLooks;
    return work_ > kLimit;
  }

 private:
  static constexpr std::uint64_t kBetweenLooks = kLimit / 32;

  const Simulation& simulation_;
  std::span<GpuChip* const> gpus_;
  std::uint64_t work_ = 0;
  std::uint64_t next_look_ = kBetweenLooks;
  std::uint64_t instructions_ = 0;
  std::uint64_t blocks_ = 0;
};

class GpuLauncher : public Launcher {
 public:
  GpuLauncher(Simulation& simulation, const GpuConfig& config, const Job& job, const BoundLaunch& launch,
              FirmwareConsole& console)
      : simulation_(simulation),
        runner_(job, launch, config, simulation.platform(),
                [&simulation](std::string why) { simulation.stop({std::move(why)}); }),
        gpus_(runner_.gpus()),
        config_(config),
        job_(job),
        watchdog_(simulation, gpus_) {
    for (GpuChip* gpu : gpus_) {
      gpu->on_print([this, &console, number = console.add_core(gpu->name())](std::string_view text) {
        console.print(number, text);
        watchdog_.charge(BlockWatchdog::kPrint);
      });
    }
  }

  Simulation::Outcome run(std::optional<Cycles> limit, const std::function<void()>& tick) override {
    bool endless = false;
    if (limit) {
      std::ranges::for_each(gpus_, [&](GpuChip* gpu) { gpu->stop_at(*limit); });
    } else if (job_.is_users_kernel()) {
      simulation_.at_checkpoints([&] {
        if (watchdog_.expired()) {
          endless = true;
          simulation_.stop(
              {fmt::format("the kernel seems to loop for ever: no block has ended in {} warp instructions "
                           "and cycles together",
                           BlockWatchdog::kLimit)});
        }
      });
    }
    runner_.start(simulation_.host());
    Simulation::Outcome outcome = simulation_.run_dry(limit.value_or(Cycles::max()), tick);
    simulation_.at_checkpoints({});
    if (endless) {
      simulation_.explain_endless(outcome);
    }
    return outcome;
  }

  std::string progress() const override {
    const std::size_t steps = std::get<GpuLaunch>(job_.launch).size();
    return fmt::format("{:.1f} M warp instructions{}", static_cast<double>(simulated_instructions(gpus_)) / 1e6,
                       steps > 1 ? fmt::format(", {} of {} steps", runner_.steps_done(), steps) : "");
  }

  void complete(RunRecord& record) const override {
    record.host_instructions = simulated_instructions(gpus_);
    if (!record.failures.empty()) {
      return;
    }
    double tensor_cycles = 0;
    for (const LaunchRunner::Row& row : runner_.rows()) {
      record.steps.push_back(step_of(row));
      for (const LaunchRunner::Tally& tally : row.by_rank) {
        tensor_cycles += tally.tensor_cycles;
      }
    }
    if (counts_flops_ && tensor_cycles > 0) {
      // The peak is that of the mix of types which the kernels multiplied.
      record.peak_flops = static_cast<double>(record.flops()) / tensor_cycles * config_.sm_count * record.clock.real();
    }
  }

 private:
  /// Its times are those of the last to end, of the ranks that had work in it.
  RunRecord::Step step_of(const LaunchRunner::Row& row) const {
    const LaunchRunner::Tally& last = *std::ranges::max_element(
        row.by_rank, {}, [](const LaunchRunner::Tally& tally) { return std::pair(tally.worked, tally.end); });
    LaunchRunner::Tally all;
    const LaunchRunner::Tally* busiest = &last;  // The others may have taken its records.
    for (const LaunchRunner::Tally& tally : row.by_rank) {
      all.tensor_flops += tally.tensor_flops;
      all.planned_flops += tally.planned_flops;
      all.reused += tally.reused;
      busiest = tally.simulated_work > busiest->simulated_work ? &tally : busiest;
    }
    RunRecord::Step step{row.first->name, last.cycles,
                         counts_flops_ ? all.tensor_flops : all.planned_flops / gpus_.size()};
    if (last.ran) {
      step.in_stream = {row.first->stream, last.start, last.end};
    }
    for (const auto& [ready, start, end, kernel] : last.passes) {
      step.passes.push_back({ready, start, end, kernel});
    }
    if (last.longest != nullptr) {
      step.kernel = kernel_record(*last.longest, last.of_longest, config_);
      step.kernel->simulated_blocks = busiest->simulated_blocks / busiest->blocks;
      step.kernel->simulated_work = busiest->simulated_work / busiest->work;
      step.kernel->reused_launches = all.reused;
    }
    return step;
  }

  Simulation& simulation_;
  LaunchRunner runner_;
  std::span<GpuChip* const> gpus_;
  const GpuConfig& config_;
  const Job& job_;
  bool counts_flops_ = job_.is_users_kernel();
  BlockWatchdog watchdog_;
};

}  // namespace

std::unique_ptr<Launcher> gpu_launcher(Simulation& simulation, const GpuConfig& config, const Job& job,
                                       const BoundLaunch& launch, FirmwareConsole& console) {
  return std::make_unique<GpuLauncher>(simulation, config, job, launch, console);
}

}  // namespace systole::cli
