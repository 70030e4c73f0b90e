#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <systole/common/errors.hpp>
#include <systole/host/host_staging.hpp>
#include <systole/memory/bare_dram.hpp>
#include <systole/numerics/passes.hpp>
#include <systole/timeline/watching.hpp>

#include "kernel_guard.hpp"
#include "launcher.hpp"
#include "step_timer.hpp"

namespace systole::cli {
namespace {

/// Begins each step once the one before has run dry.
class SerialLauncher : public Launcher {
 public:
  SerialLauncher(Simulation& simulation, const PlatformConfig& config, const Job& job)
      : simulation_(simulation), config_(config), job_(job) {
    if (job.compiled && !job.compiled->steps.empty() && std::holds_alternative<FirmwareLaunch>(job.launch)) {
      timer_.emplace(*job.compiled, simulation.units());
    }
  }

  Simulation::Outcome run(std::optional<Cycles> limit, const std::function<void()>& tick) override {
    if (job_.is_users_kernel()) {
      guard_.emplace(simulation_.units(), simulation_.addresses(), !limit,
                     [this](std::string_view unit, const Diagnosis& what) {
                       simulation_.stop({simulation_.diagnoses().worded(unit, what)});
                     });
    }
    limit_ = limit.value_or(Cycles::max());
    tick_ = tick;
    if (staged_on_host(job_)) {
      step([this] { simulation_.host().send(job_); }, "host-to-device", 0);
    }
    if (job_.compiled && std::holds_alternative<CommandLaunch>(job_.launch)) {
      run_rounds();
    } else {
      run_kernel();
    }
    if (staged_on_host(job_)) {
      step([this] { simulation_.host().fetch(job_); }, "device-to-host", 0);
    }
    if (bad_input_) {
      std::rethrow_exception(bad_input_);
    }
    if (guard_ && guard_->expired() && !outcome_.failures.empty()) {
      simulation_.explain_endless(outcome_);
    }
    return outcome_;
  }

  std::string progress() const override {
    if (job_.flops == 0) {
      return "";
    }
    double done = 0;
    for (const UnitRecord& unit : simulation_.records(simulation_.now())) {
      done += 2 * static_cast<double>(unit.counter("multiply_adds")) / passes_of(job_.flop_type);
    }
    return fmt::format("{:.0f}% of the products", 100 * std::min(done / static_cast<double>(job_.flops), 1.0));
  }

  void complete(RunRecord& record) const override {
    if (record.failures.empty()) {
      record.steps = steps_;
    }
    if (job_.is_users_kernel()) {
      count_flops(record);
    }
  }

 private:
  /// Does nothing once a step has failed.
  void step(const std::function<void()>& begin, const std::string& name, std::uint64_t flops, bool shares_row = false) {
    if (!outcome_.failures.empty()) {
      return;
    }
    const Cycles start = outcome_.cycles;
    simulation_.wait_until(start);  // Posted writes outlast the last event.
    const Bytes moved = device_traffic(simulation_.units());
    begin();
    outcome_ = simulation_.run_dry(limit_, tick_);
    add_to_rows(steps_,
                {.name = name,
                 .cycles = outcome_.cycles - start,
                 .flops = flops,
                 .memory_bytes = device_traffic(simulation_.units()) - moved},
                shares_row);
  }

  /// A compiled graph on a bare array.
  void run_rounds() {
    for (const CompiledSteps::Step& product : job_.compiled->steps) {
      for (const CommandLaunch& round : product.rounds) {
        const bool first = &round == product.rounds.data();
        step([&] { simulation_.host().launch(round); }, product.name, first ? product.flops : 0,
             !first || product.shares_row);
      }
    }
  }

  /// A compiled graph's own steps take the place of its kernel's.
  void run_kernel() {
    if (timer_) {
      timer_->start(outcome_.cycles);
    }
    step([this] { launch(); }, job_.name, job_.flops);
    if (timer_ && outcome_.failures.empty()) {
      steps_.pop_back();
      std::ranges::move(timer_->rows(outcome_.cycles), std::back_inserter(steps_));
    }
  }

  void launch() {
    const auto* trace = std::get_if<TraceLaunch>(&job_.launch);
    if (trace == nullptr) {
      simulation_.host().launch(job_);
      return;
    }
    // An exception cannot pass through SystemC's kernel as it is, so it waits here for the simulation to run dry.
    dynamic_cast<BareDram&>(simulation_.platform()).player().play([this, trace]() -> std::optional<DramRequest> {
      try {
        return trace->requests();
      } catch (const InputError&) {
        bad_input_ = std::current_exception();
        return std::nullopt;
      }
    });
  }

  /// The peak is that of the mix of types which the kernel multiplied.
  void count_flops(RunRecord& record) const {
    std::uint64_t flops = 0;
    double pe_cycles = 0;
    for (const UnitRecord& unit : record.units) {
      flops += unit.counter("flops");
      pe_cycles += static_cast<double>(unit.counter("ideal_pe_cycles"));
    }
    const auto step = std::ranges::find(record.steps, job_.name, &RunRecord::Step::name);
    if (step != record.steps.end() && flops > 0) {
      step->flops = flops;
      record.peak_flops = static_cast<double>(flops) / pe_cycles * pe_count(config_) * record.clock.real();
    }
  }

  Simulation& simulation_;
  const PlatformConfig& config_;
  const Job& job_;
  Cycles limit_;
  std::function<void()> tick_;
  Simulation::Outcome outcome_;
  std::optional<KernelGuard> guard_;
  std::optional<StepTimer> timer_;
  std::exception_ptr bad_input_;
  std::vector<RunRecord::Step> steps_;
};

}  // namespace

std::unique_ptr<Launcher> serial_launcher(Simulation& simulation, const PlatformConfig& config, const Job& job) {
  return std::make_unique<SerialLauncher>(simulation, config, job);
}

}  // namespace systole::cli
