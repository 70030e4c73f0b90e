#include <fmt/core.h>

#include <algorithm>
#include <systole/gpu/cluster/gpu_cluster.hpp>

#include "kernel_records.hpp"
#include "launcher.hpp"

namespace systole::cli {
namespace {

/// By rank.
std::vector<GpuChip*> gpus_of(Platform& platform) {
  const auto* cluster = dynamic_cast<const GpuCluster*>(&platform);
  if (cluster == nullptr) {
    return {&dynamic_cast<GpuChip&>(platform)};
  }
  std::vector<GpuChip*> gpus;
  for (unsigned rank = 0; rank < cluster->chip_count(); ++rank) {
    gpus.push_back(&cluster->gpu(rank));
  }
  return gpus;
}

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

/// Queues every step at once, and leaves their order to the chip's streams.
class GpuLauncher : public Launcher {
 public:
  GpuLauncher(Simulation& simulation, const GpuConfig& config, const Job& job, const BoundLaunch& launch,
              FirmwareConsole& console)
      : simulation_(simulation),
        gpus_(gpus_of(simulation.platform())),
        config_(config),
        job_(job),
        launch_(launch),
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
    if (auto* cluster = dynamic_cast<GpuCluster*>(&simulation_.platform())) {
      numbers_ = submit_launch(job_, launch_, config_, *cluster, simulation_.host());
    } else {
      numbers_.push_back(submit_launch(job_, launch_, *gpus_.front(), simulation_.host()));
    }
    Simulation::Outcome outcome = simulation_.run_dry(limit.value_or(Cycles::max()), tick);
    simulation_.at_checkpoints({});
    if (endless) {
      simulation_.explain_endless(outcome);
    }
    return outcome;
  }

  std::string progress() const override {
    const std::vector<std::size_t>& numbers = numbers_.front();
    const auto finished =
        std::ranges::count_if(numbers, [&](std::size_t n) { return gpus_.front()->outcome(n).finished; });
    return fmt::format("{:.1f} M warp instructions{}", static_cast<double>(simulated_instructions(gpus_)) / 1e6,
                       numbers.size() > 1 ? fmt::format(", {} of {} steps", finished, numbers.size()) : "");
  }

  void complete(RunRecord& record) const override {
    record.host_instructions = simulated_instructions(gpus_);
    if (!record.failures.empty()) {
      return;
    }
    const auto& steps = std::get<GpuLaunch>(job_.launch);
    double tensor_cycles = 0;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      std::uint64_t counted_flops = 0;
      for (unsigned rank = 0; rank < gpus_.size(); ++rank) {
        counted_flops += outcome_of(rank, i).profile.tensor_flops;
        tensor_cycles += outcome_of(rank, i).profile.tensor_cycles;
      }
      const unsigned rank = last_to_end(i);
      const CommandOutcome& outcome = outcome_of(rank, i);
      RunRecord::Step& step = record.steps.emplace_back(RunRecord::Step{
          steps[i].name, outcome.end - outcome.ready, job_.is_users_kernel() ? counted_flops : steps[i].flops});
      step.in_stream = {steps[i].stream, outcome.start, outcome.end};
      if (const auto* launch = std::get_if<KernelLaunch>(&launch_.commands_of(rank)[i].work)) {
        step.kernel = kernel_record(*launch, outcome, config_);
      }
    }
    if (job_.is_users_kernel() && tensor_cycles > 0) {
      // The peak is that of the mix of types which the kernels multiplied.
      record.peak_flops = static_cast<double>(record.flops()) / tensor_cycles * config_.sm_count * record.clock.real();
    }
  }

 private:
  const CommandOutcome& outcome_of(unsigned rank, std::size_t step) const {
    return gpus_[rank]->outcome(numbers_[rank][step]);
  }

  /// Of the ranks that had work in a step.
  unsigned last_to_end(std::size_t step) const {
    const auto lateness = [&](unsigned rank) {
      return std::pair(!std::holds_alternative<NoWork>(launch_.commands_of(rank)[step].work),
                       outcome_of(rank, step).end);
    };
    unsigned last = 0;
    for (unsigned rank = 1; rank < gpus_.size(); ++rank) {
      last = lateness(rank) > lateness(last) ? rank : last;
    }
    return last;
  }

  Simulation& simulation_;
  std::vector<GpuChip*> gpus_;
  const GpuConfig& config_;
  const Job& job_;
  const BoundLaunch& launch_;
  BlockWatchdog watchdog_;
  std::vector<std::vector<std::size_t>> numbers_;  ///< By rank and step.
};

}  // namespace

std::unique_ptr<Launcher> gpu_launcher(Simulation& simulation, const GpuConfig& config, const Job& job,
                                       const BoundLaunch& launch, FirmwareConsole& console) {
  return std::make_unique<GpuLauncher>(simulation, config, job, launch, console);
}

}  // namespace systole::cli
