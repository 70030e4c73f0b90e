#include "simulation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <systole/common/memory.hpp>
#include <systole/host/compiled_steps.hpp>
#include <systole/host/shipped.hpp>
#include <systole/scalar/scalar_core.hpp>
#include <tuple>

#include "host_memory.hpp"
#include "installation.hpp"

namespace systole::cli {
namespace {

/// Memories count time in bytes through their ports, which must fit in 64 bits.
constexpr Cycles kLongestRun{1ULL << 39U};

std::shared_ptr<const Program> firmware_of(const Job& job) {
  const auto* launch = std::get_if<FirmwareLaunch>(&job.launch);
  if (launch == nullptr) {
    return nullptr;
  }
  return launch->program ? launch->program : shipped_kernel(launch->kernel, data_directory());
}

/// With a host if the job keeps buffers there, and with send queues if its cores signal one another.
std::unique_ptr<Platform> platform_for(PlatformConfig config, const std::optional<Slice>& slice, const Job& job,
                                       bool values) {
  if (auto* tpu = std::get_if<TpuConfig>(&config)) {
    tpu->with_host = tpu->with_host || std::ranges::count(job.buffers, Buffer::Place::kHost, &Buffer::place) > 0;
  }
  prefer_huge_pages(config, slice.value_or(Slice{}));
  return slice || (job.compiled && job.compiled->joins_cores) ? make_platform(config, slice.value_or(Slice{}), values)
                                                              : make_platform(config, values);
}

}  // namespace

Simulation::Simulation(const PlatformConfig& config, const std::optional<Slice>& slice, const Job& job, bool values,
                       FirmwareConsole& console)
    : platform_(platform_for(config, slice, job, values)),
      host_("host", *platform_, slice.value_or(Slice{})),
      units_(platform_->units()),
      firmware_(firmware_of(job)),
      addresses_(config, job.buffers),
      diagnoses_(units_, addresses_, firmware_, job.compiled) {
  if (firmware_) {
    platform_->load_firmware(firmware_);
  }
  for (Unit* unit : units_) {
    unit->on_fault([this, unit] { stop({diagnoses_.worded(unit->name(), *unit->fault())}); });
    if (auto* core = dynamic_cast<ScalarCore*>(unit)) {
      const std::size_t number = console.add_core(core->get_parent_object()->name());
      core->on_print([&console, number](std::string_view text) { console.print(number, text); });
    } else if (auto* memory = dynamic_cast<Memory*>(unit); memory != nullptr && firmware_ && !values) {
      memory->track_known_bytes();
    }
  }
  sc_core::sc_start(sc_core::SC_ZERO_TIME);
}

// SystemC searches a list for each port that goes, which would take a pod far longer than its run. The process is
// about to end, so the modules are left to the kernel, which still knows them.
Simulation::~Simulation() { std::ignore = platform_.release(); }

void Simulation::stop(std::vector<std::string> failures) {
  fault_ = fault_.value_or(Outcome{now(), std::move(failures)});
  platform_->clock().halt();
}

void Simulation::detect_races() {
  races_.emplace(units_, [this](const Race& race) {
    stop({fmt::format("race at {:#x}: no semaphore orders these two", race.address), diagnoses_.worded(race.earlier),
          diagnoses_.worded(race.later)});
  });
}

std::vector<ProbeSet*> Simulation::probes() const {
  std::vector<ProbeSet*> sets(units_.size());
  std::ranges::transform(units_, sets.begin(), [](Unit* unit) { return &unit->probes(); });
  return sets;
}

std::vector<UnitRecord> Simulation::records(Cycles end) const {
  std::vector<UnitRecord> all(units_.size());
  std::ranges::transform(units_, all.begin(), [&](const Unit* unit) { return unit->record(end); });
  return all;
}

void Simulation::advance(Cycles limit, const std::function<void()>& tick) {
  using Clock = std::chrono::steady_clock;
  const CycleClock& clock = platform_->clock();
  // Each slice ends just before a cycle starts. Their length follows the host's speed, and changes no result.
  const sc_core::sc_time tick_before = sc_core::sc_get_time_resolution();
  Cycles slice{64};
  for (Cycles reached = now(); reached <= limit && sc_core::sc_pending_activity();) {
    const Cycles checkpoint = checkpoint_ ? Cycles{round_up(reached.count() + 1, kCheckpoint.count())} : Cycles::max();
    reached = std::min({reached + slice, limit + 1_cycles, checkpoint});
    const auto start = Clock::now();
    const sc_core::sc_time span = clock.until(reached) - tick_before;
    // Time must not run on past the last event, where the next step begins. SystemC warns of a slice that stands still.
    const bool eventful = sc_core::sc_time_to_pending_activity() < span;
    sc_core::sc_start(span, eventful ? sc_core::SC_EXIT_ON_STARVATION : sc_core::SC_RUN_TO_TIME);
    const bool quick = Clock::now() - start < std::chrono::milliseconds(100);
    slice = quick ? std::min(slice * 2, kLongestRun) : slice / 2 + 1_cycles;
    if (reached == checkpoint && sc_core::sc_pending_activity()) {
      checkpoint_();
    }
    tick();
  }
}

void Simulation::wait_until(Cycles cycle) {
  if (cycle > now()) {
    sc_core::sc_start(platform_->clock().until(cycle));
  }
}

void Simulation::explain_endless(Outcome& outcome) const {
  std::ranges::copy(diagnoses_.unfinished(), std::back_inserter(outcome.failures));
  outcome.failures.emplace_back("if it only needs longer, give --max-cycles, which replaces this limit");
}

Simulation::Outcome Simulation::run_dry(Cycles limit, const std::function<void()>& tick) {
  const Cycles longest = std::min(kLongestRun, platform_->clock().horizon());
  advance(std::min(limit, longest), tick);
  if (fault_) {
    return *fault_;
  }
  Outcome outcome{{}, diagnoses_.unfinished()};
  for (const Unit* unit : units_) {
    outcome.cycles = std::max(outcome.cycles, unit->last_active());
  }
  if (sc_core::sc_pending_activity() || outcome.cycles > std::min(limit, longest)) {
    outcome.cycles = std::min(limit, longest);
    outcome.failures.insert(
        outcome.failures.begin(),
        fmt::format("the program had not finished after {} cycles, the limit {}", outcome.cycles.count(),
                    limit <= longest ? "set by --max-cycles" : "of any run"));
  } else if (!outcome.failures.empty()) {
    outcome.failures.insert(outcome.failures.begin(),
                            fmt::format("deadlock in cycle {}: no unit can go on", outcome.cycles.count()));
  }
  return outcome;
}

}  // namespace systole::cli
