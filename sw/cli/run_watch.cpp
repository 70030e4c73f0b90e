#include "run_watch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <systole/common/errors.hpp>
#include <systole/host/compiled_steps.hpp>
#include <systole/html/run_page.hpp>
#include <systole/html/timeline_digest.hpp>
#include <systole/html/wavefront_recorder.hpp>
#include <systole/network/network_link.hpp>
#include <systole/network/send_queue.hpp>
#include <systole/report/slice_text.hpp>
#include <systole/timeline/activity_tracker.hpp>
#include <systole/timeline/perfetto_writer.hpp>
#include <systole/vcd/trace_selection.hpp>
#include <systole/verdict/judge.hpp>

#include "installation.hpp"

namespace systole::cli {
namespace {

/// A command of a compiled graph goes by its step, and any other by its line of source.
SiteNamer site_namer(const Program* firmware, const Job& job) {
  return [firmware, &job](hal::Site site) -> std::string {
    if (const CompiledSteps::Step* step = job.compiled ? job.compiled->step_at(site) : nullptr) {
      return step->name;
    }
    if (firmware == nullptr || site.line == 0) {
      return "";
    }
    const std::filesystem::path file = firmware->string_at(site.file).value_or("?");
    return fmt::format("{}:{}", file.filename().string(), site.line);
  };
}

/// Those of which --trace-scope names any signal.
std::vector<Unit*> units_in_scope(std::span<Unit* const> units, std::span<const std::string> globs) {
  std::vector<Unit*> chosen(units.begin(), units.end());
  if (globs.empty()) {
    return chosen;
  }
  std::vector<ProbeSet*> sets(units.size());
  std::ranges::transform(units, sets.begin(), [](Unit* unit) { return &unit->basic_probes(); });
  std::set<const ProbeSet*> owners;
  for (const TracedProbe& probe : in_context("--trace-scope", [&] { return select_probes(sets, globs); })) {
    owners.insert(probe.owner);
  }
  std::erase_if(chosen, [&](Unit* unit) { return !owners.contains(&unit->basic_probes()); });
  return chosen;
}

/// Of one chip's DRAM; 0 if it has none.
double device_bandwidth(const PlatformConfig& config) {
  return std::visit(
      [](const auto& platform) {
        if constexpr (requires { platform.hbm; }) {
          return platform.hbm.bandwidth.real();
        } else {
          return 0.0;
        }
      },
      config);
}

/// Of an idle shortest route.
Cycles route_latency(const Network& network, Network::Node from, Network::Node to) {
  const auto latency_of = [&](Network::LinkId id) { return network.link(id).wires.config().latency; };
  Cycles total;
  for (unsigned hops = network.route_length(from, to); hops > 0; --hops) {
    const Network::LinkId next = network.cheapest_link(from, to, hops, latency_of);
    total += latency_of(next);
    from = network.link(next).to;
  }
  return total;
}

}  // namespace

class RunWatch::Watchers : private RemoteObserver {
 public:
  Watchers(Simulation& simulation, const PlatformConfig& config, const Job& job, const RunOptions& options,
           RunFiles& files)
      : config_(config),
        place_(site_namer(simulation.firmware(), job)),
        window_{options.trace_window.from,
                std::min(options.trace_window.to, options.max_cycles.value_or(Cycles::max()))},
        steps_in_place_(!job.compiled || !job.compiled->jumps),
        html_(files.html()),
        judge_(make_judge(simulation.units(), place_)) {
    for (Unit* unit : simulation.units()) {
      if (auto* queue = dynamic_cast<SendQueue*>(unit)) {
        queue->observe_landings(*this);
        cores_.try_emplace({queue->self().rank, queue->self().core}, queue);
      } else if (const auto* link = dynamic_cast<const NetworkLink*>(unit)) {
        network_ = &link->network();
      }
    }
    if (files.perfetto() == nullptr && html_ == nullptr) {
      return;
    }
    const std::vector<Unit*> traced = units_in_scope(simulation.units(), options.trace_scopes);
    if (std::ostream* out = files.perfetto()) {
      track(traced, perfetto_.emplace(*out, clock_of(config)));
    }
    if (html_ != nullptr) {
      start_page(traced, !options.timing_only);
    }
  }

  void complete(RunRecord& record) {
    record.peak_bandwidth = device_bandwidth(config_) * (record.slice ? record.slice->chips : 1);
    if (record.failures.empty() && record.cycles > Cycles{}) {
      judge_->complete(record);
    }
    for (const auto& tracker : trackers_) {
      tracker->finish(record.cycles, steps_in_place_ ? record.steps : std::span<const RunRecord::Step>());
    }
    if (perfetto_) {
      perfetto_->finish(record.all_notes());
    }
  }

  void write_page(const RunRecord& record) const {
    if (html_ != nullptr) {
      write_run_page(*html_, *pages_, record, digest_->json(std::min(window_.to, record.cycles), units_left_out_),
                     wavefront_ ? wavefront_->json() : "null");
    }
  }

 private:
  void track(std::span<Unit* const> units, ActivityListener& listener) {
    trackers_.push_back(std::make_unique<ActivityTracker>(units, window_, place_, listener));
  }

  void start_page(std::span<Unit* const> traced, bool values) {
    pages_.emplace(data_directory());
    const std::span<Unit* const> shown = traced.first(std::min(traced.size(), TimelineDigest::kMostUnits));
    units_left_out_ = traced.size() - shown.size();
    track(shown, digest_.emplace(window_.from, shown.size()));
    const auto mxu = std::ranges::find(traced, "mxu", &Unit::unit_kind);
    if (values && mxu != traced.end() && mxu_of(config_).array.fidelity == Fidelity::kPe) {
      const ArrayConfig& array = mxu_of(config_).array;
      if (const std::uint64_t pes = std::uint64_t{array.rows} * array.cols; pes > WavefrontRecorder::kMostPes) {
        throw InputError(
            fmt::format("--html at pe fidelity allows an MXU of {} PEs, and this one has {}; use mxu.fidelity=tile",
                        WavefrontRecorder::kMostPes, pes));
      }
      wavefront_.emplace((*mxu)->probes(), array.rows, array.cols, window_);
    }
  }

  void on_landed(const SendQueue& queue, std::uint64_t command, hal::Peer peer, Cycles at) override {
    const Unit& there = *cores_.at({peer.rank, peer.core});
    const auto chip = [](const Unit& unit) { return chip_in(unit.name()).value(); };
    const Cycles latency = network_ != nullptr ? route_latency(*network_, chip(queue), chip(there)) : Cycles{};
    judge_->on_landed(queue, command, there, latency, at);
    for (const auto& tracker : trackers_) {
      tracker->on_landed(queue, command, there, latency, at);
    }
  }

  const PlatformConfig& config_;
  SiteNamer place_;
  CycleWindow window_;
  bool steps_in_place_;
  std::ostream* html_;
  std::unique_ptr<Judge> judge_;
  std::map<std::pair<unsigned, unsigned>, const Unit*> cores_;  ///< A unit of each, by rank and core.
  const Network* network_ = nullptr;
  std::optional<PerfettoWriter> perfetto_;
  std::optional<HtmlPages> pages_;
  std::optional<TimelineDigest> digest_;
  std::optional<WavefrontRecorder> wavefront_;
  std::size_t units_left_out_ = 0;
  std::vector<std::unique_ptr<ActivityTracker>> trackers_;
};

RunWatch::RunWatch(Simulation& simulation, const PlatformConfig& config, const Job& job, const RunOptions& options,
                   RunFiles& files)
    : watchers_(std::make_unique<Watchers>(simulation, config, job, options, files)) {}

RunWatch::~RunWatch() = default;

void RunWatch::complete(RunRecord& record) { watchers_->complete(record); }
void RunWatch::write_page(const RunRecord& record) const { watchers_->write_page(record); }

}  // namespace systole::cli
