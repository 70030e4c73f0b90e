#include <fmt/core.h>

#include <algorithm>
#include <systole/gpu/gpu_chip.hpp>

#include "kernel_records.hpp"
#include "launcher.hpp"

namespace systole::cli {
namespace {

/// Tells a kernel that will never end from one that takes long. Progress is a block that ends. Work is a warp
/// instruction, or a cycle that passes while some are issued, so that one warp which polls slowly is caught as soon as
/// a chip full of them. It counts none of the host's time, so it gives the same verdict on every host.
class BlockWatchdog {
 public:
  static constexpr std::uint64_t kLimit = 1U << 28U;
  static constexpr std::uint64_t kPrint = 2048;

  BlockWatchdog(const Simulation& simulation, const GpuChip& chip) : simulation_(simulation), chip_(chip) {}

  void charge(std::uint64_t work) { work_ += work; }

  /// Call it at each of the simulation's checkpoints.
  bool expired() {
    const std::uint64_t instructions = chip_.simulated_instructions();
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
  const GpuChip& chip_;
  std::uint64_t work_ = 0;
  std::uint64_t next_look_ = kBetweenLooks;
  std::uint64_t instructions_ = 0;
  std::uint64_t blocks_ = 0;
};

/// Queues every step at once, and leaves their order to the chip's streams.
class GpuLauncher : public Launcher {
 public:
  GpuLauncher(Simulation& simulation, const GpuConfig& config, const Job& job, const BoundLaunch& launch,
              FirmwareConsole& console)
      : simulation_(simulation),
        chip_(dynamic_cast<GpuChip&>(simulation.platform())),
        config_(config),
        job_(job),
        launch_(launch),
        watchdog_(simulation, chip_) {
    chip_.on_print([this, &console, number = console.add_core(chip_.name())](std::string_view text) {
      console.print(number, text);
      watchdog_.charge(BlockWatchdog::kPrint);
    });
  }

  Simulation::Outcome run(std::optional<Cycles> limit, const std::function<void()>& tick) override {
    bool endless = false;
    if (limit) {
      chip_.stop_at(*limit);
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
    numbers_ = submit_launch(job_, launch_, chip_, simulation_.host());
    Simulation::Outcome outcome = simulation_.run_dry(limit.value_or(Cycles::max()), tick);
    simulation_.at_checkpoints({});
    if (endless) {
      simulation_.explain_endless(outcome);
    }
    return outcome;
  }

  std::string progress() const override {
    const auto finished = std::ranges::count_if(numbers_, [&](std::size_t n) { return chip_.outcome(n).finished; });
    return fmt::format("{:.1f} M warp instructions{}", static_cast<double>(chip_.simulated_instructions()) / 1e6,
                       numbers_.size() > 1 ? fmt::format(", {} of {} steps", finished, numbers_.size()) : "");
  }

  void complete(RunRecord& record) const override {
    record.host_instructions = chip_.simulated_instructions();
    if (!record.failures.empty()) {
      return;
    }
    const auto& steps = std::get<GpuLaunch>(job_.launch);
    double tensor_cycles = 0;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const CommandOutcome& outcome = chip_.outcome(numbers_[i]);
      RunRecord::Step& step = record.steps.emplace_back(
          RunRecord::Step{steps[i].name, outcome.end - outcome.ready,
                          job_.is_users_kernel() ? outcome.profile.tensor_flops : steps[i].flops});
      step.in_stream = {steps[i].stream, outcome.start, outcome.end};
      if (const auto* launch = std::get_if<KernelLaunch>(&launch_.commands[i].work)) {
        step.kernel = kernel_record(*launch, outcome, config_);
        tensor_cycles += outcome.profile.tensor_cycles;
      }
    }
    if (job_.is_users_kernel() && tensor_cycles > 0) {
      // The peak is that of the mix of types which the kernels multiplied.
      record.peak_flops = static_cast<double>(record.flops()) / tensor_cycles * config_.sm_count * record.clock.real();
    }
  }

 private:
  Simulation& simulation_;
  GpuChip& chip_;
  const GpuConfig& config_;
  const Job& job_;
  const BoundLaunch& launch_;
  BlockWatchdog watchdog_;
  std::vector<std::size_t> numbers_;
};

}  // namespace

std::unique_ptr<Launcher> gpu_launcher(Simulation& simulation, const GpuConfig& config, const Job& job,
                                       const BoundLaunch& launch, FirmwareConsole& console) {
  return std::make_unique<GpuLauncher>(simulation, config, job, launch, console);
}

}  // namespace systole::cli
