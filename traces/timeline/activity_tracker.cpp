#include <fmt/core.h>

#include <systole/common/command_unit.hpp>
#include <systole/common/text.hpp>
#include <systole/common/timeline.hpp>
#include <systole/hal/mxu_registers.hpp>
#include <systole/hal/remote_registers.hpp>
#include <systole/hal/vpu_registers.hpp>
#include <systole/timeline/activity_tracker.hpp>
#include <systole/timeline/passes.hpp>
#include <systole/timeline/signal_log.hpp>
#include <systole/timeline/traffic_meter.hpp>
#include <tuple>
#include <utility>

namespace systole {
namespace {

std::string detail_of(std::string_view kind, const Command& command) {
  if (kind == "mxu") {
    const auto product = command.as<hal::MxuCommand>();
    return fmt::format("command {}: m {}, n {}, k {}", command.id, product.m, product.n, product.k);
  }
  if (kind == "vpu") {
    const auto job = command.as<hal::VpuCommand>();
    return fmt::format("command {}: program {}, {} rows", command.id, job.program, job.rows);
  }
  const std::string size = command.reads.empty() ? "a signal" : approximate_size(command.reads[0].size().real());
  if (kind == "remote_dma") {
    return fmt::format("command {}: {} to rank {}", command.id, size, command.as<hal::RemoteCommand>().to.rank);
  }
  return fmt::format("command {}: {}", command.id, size);
}

}  // namespace

struct ActivityTracker::Shared {
  CycleWindow window;
  SiteNamer place;
  ActivityListener& listener;
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::string_view>, std::string> names{};
  std::map<const sc_core::sc_object*, SignalLog> logs{};  ///< By core.
  std::map<const Unit*, StateTrack*> senders{};

  /// Cuts it to the window, and says whether any of it is left.
  bool show(ActivityListener::Slice& slice) const {
    const bool inside =
        slice.from == slice.to ? window.holds(slice.from) : slice.from < window.to && slice.to > window.from;
    if (inside) {
      slice.from = std::max(slice.from, window.from);
      slice.to = std::min(slice.to, window.to);
      listener.on_slice(slice);
    }
    return inside;
  }

  const std::string& name_of(std::string_view kind, hal::Site site) {
    const auto [name, added] = names.try_emplace({site.line, site.file, kind});
    return added ? name->second = command_name(kind, site, place) : name->second;
  }
};

class ActivityTracker::Track : public ProbeListener {
 public:
  virtual void finish(Cycles end) = 0;
  void on_value(std::uint32_t /*tag*/, Cycles /*at*/, std::uint64_t /*value*/) override {}
  void on_span(std::uint32_t /*tag*/, Cycles /*from*/, Cycles /*to*/) override {}
};

/// For a unit that has states. A unit reports them in the order of their cycles, so none need be queued.
class ActivityTracker::StateTrack : public Track, private CommandObserver {
 public:
  StateTrack(Shared& shared, std::uint32_t number, Unit& unit, Probe& state)
      : shared_(shared), number_(number), unit_(unit), log_(shared.logs[unit.get_parent_object()]) {
    state.listen(*this, 0);
    if (auto* commanded = dynamic_cast<CommandUnit*>(&unit)) {
      commanded->observe(*this);
      shared.senders[&unit] = this;
    }
  }

  void finish(Cycles end) override { cut(end); }

  void on_value(std::uint32_t /*tag*/, Cycles at, std::uint64_t value) override {
    cut(at);
    if (state_ == State::kSemaphore && unit_.unit_kind() == "scalar" && log_.latest() &&
        log_.latest()->at + 1_cycles >= at) {
      between_.awaited.push_back(*log_.latest());
    }
    state_ = static_cast<State>(value);
  }

  void on_landed(std::uint64_t command, const Unit& peer, Cycles at) {
    if (const auto sent = sent_.extract(command)) {
      signal(sent.mapped().second.arrival, peer, sent.mapped().first, at);
    }
  }

 private:
  struct Work {
    std::string_view name{};
    std::string detail{};
    std::vector<SignalLog::Signal> awaited{};  ///< Those that have no arrow yet.
    std::optional<SignalLog::Sender> shown{};
  };

  void on_submitted(std::string_view /*unit*/, const Command& /*command*/) override {}

  void on_started(std::string_view /*unit*/, const Command& command) override {
    if (running_.empty()) {
      cut(command.started);
    }
    Work& work =
        running_.emplace_back(Work{shared_.name_of(unit_.unit_kind(), command.site),
                                   shared_.listener.wants_details() ? detail_of(unit_.unit_kind(), command) : ""});
    for (const hal::SemaphoreCount goal : command.sync.wait) {
      if (const auto signal = goal.count() != 0 ? log_.reaching(goal) : std::nullopt) {
        work.awaited.push_back(*signal);
      }
    }
  }

  void on_finished(std::string_view /*unit*/, const Command& command, Cycles at) override {
    cut(at);
    Work& work = running_.front();
    if (!work.shown) {
      show(work, at, at, State::kBusy);
    }
    if (work.shown) {
      signal(command.sync.signal, unit_, *work.shown, at);
    }
    if (work.shown && unit_.unit_kind() == "remote_dma") {
      sent_.try_emplace(command.id, *work.shown, command.as<hal::RemoteCommand>());
    }
    running_.erase(running_.begin());
  }

  /// Call it just before the signals take effect in the core of `target`.
  void signal(std::span<const hal::SemaphoreCount> amounts, const Unit& target, SignalLog::Sender sender, Cycles at) {
    for (const hal::SemaphoreCount amount : amounts) {
      if (amount.count() != 0) {
        const std::uint64_t before = dynamic_cast<const CommandUnit&>(target).semaphores->value(amount.semaphore());
        shared_.logs[target.get_parent_object()].add({amount.semaphore(), before, before + amount.count(), sender, at});
      }
    }
  }

  void cut(Cycles at) {
    if (at > since_) {
      if (state_ != State::kIdle) {
        show(running_.empty() ? between_ : running_.front(), since_, at, state_);
      }
      since_ = at;
    }
  }

  void show(Work& work, Cycles from, Cycles to, State state) {
    ActivityListener::Slice slice{number_, from, to, state, work.name, work.detail};
    const bool inside = shared_.show(slice);
    if (state != State::kBusy) {
      return;
    }
    if (inside) {
      work.shown = {number_, slice.from, slice.to};
      for (const SignalLog::Signal& signal : work.awaited) {
        const SignalLog::Sender& sender = signal.sender;
        shared_.listener.on_arrow({sender.track, sender.from, sender.to, number_, slice.from, signal.semaphore});
      }
    }
    work.awaited.clear();
  }

  Shared& shared_;
  std::uint32_t number_;
  const Unit& unit_;
  SignalLog& log_;
  State state_ = State::kIdle;
  Cycles since_;
  std::vector<Work> running_;
  Work between_;  ///< Stands in while no command runs.
  std::map<std::uint64_t, std::pair<SignalLog::Sender, hal::RemoteCommand>> sent_;
};

/// For a memory or a link, which is busy within any of the spans that it reports.
class ActivityTracker::SpanTrack : public Track {
 public:
  SpanTrack(Shared& shared, std::uint32_t number, const Unit& unit, Probe& busy)
      : shared_(shared),
        number_(number),
        clock_(unit.clock()),
        counters_{&counter_named(unit, "read_bytes"), &counter_named(unit, "write_bytes"),
                  &counter_named(unit, "bytes")} {
    busy.listen(*this, 0);
  }

  void on_span(std::uint32_t /*tag*/, Cycles from, Cycles to) override {
    if (from >= to) {
      return;
    }
    // A span that ends just now may yet be continued.
    if (const Cycles now = clock_.now(); now > Cycles{}) {
      show_spans(now - 1_cycles);
    }
    busy_.cover(std::max(from, shown_).count(), to.count());
    if (const std::uint64_t counted = bytes(); counted > counted_) {
      meter_.add({from, to, static_cast<double>(counted - std::exchange(counted_, counted))}, clock_.now());
    }
  }

  void finish(Cycles /*end*/) override {
    show_spans(Cycles::max());
    meter_.finish();
  }

 private:
  std::uint64_t bytes() const { return (*counters_[0])() + (*counters_[1])() + (*counters_[2])(); }

  void show_spans(Cycles until) {
    for (const Timeline::Span& span : busy_.spans()) {
      if (span.to > until.count()) {
        break;
      }
      ActivityListener::Slice slice{number_, Cycles{span.from}, Cycles{span.to}, State::kBusy};
      shown_ = slice.to;
      shared_.show(slice);
    }
    busy_.forget_before(until.count());
  }

  void show_traffic(const TrafficMeter::Flow& flow) const {
    const Cycles from = std::max(flow.from, shared_.window.from);
    const Cycles to = std::min(flow.to, shared_.window.to);
    if (from < to) {
      shared_.listener.on_traffic({number_, from, to, flow.bytes * (to - from).real() / flow.length()});
    }
  }

  Shared& shared_;
  std::uint32_t number_;
  const CycleClock& clock_;
  std::array<const std::function<std::uint64_t()>*, 3> counters_;
  Timeline busy_;
  Cycles shown_;
  TrafficMeter meter_{[this](const TrafficMeter::Flow& flow) { show_traffic(flow); }};
  std::uint64_t counted_ = 0;
};

ActivityTracker::ActivityTracker(std::span<Unit* const> units, CycleWindow window, SiteNamer place,
                                 ActivityListener& listener)
    : shared_(std::make_unique<Shared>(Shared{window, std::move(place), listener})) {
  for (Unit* unit : units) {
    const auto number = static_cast<std::uint32_t>(tracks_.size());
    listener.on_track(unit->name());
    if (Probe* state = probe_named(*unit, "state")) {
      tracks_.push_back(std::make_unique<StateTrack>(*shared_, number, *unit, *state));
    } else {
      tracks_.push_back(std::make_unique<SpanTrack>(*shared_, number, *unit, *probe_named(*unit, "busy")));
    }
  }
}

ActivityTracker::~ActivityTracker() = default;

void ActivityTracker::on_landed(const Unit& queue, std::uint64_t command, const Unit& peer, Cycles /*latency*/,
                                Cycles at) {
  if (const auto sender = shared_->senders.find(&queue); sender != shared_->senders.end()) {
    sender->second->on_landed(command, peer, at);
  }
}

void ActivityTracker::finish(Cycles end, std::span<const RunRecord::Step> steps) {
  if (end <= shared_->window.from) {
    return;
  }
  shared_->window.to = std::min(shared_->window.to, end);
  for (const auto& track : tracks_) {
    track->finish(end);
  }
  add_steps(steps);
}

void ActivityTracker::add_steps(std::span<const RunRecord::Step> steps) {
  struct Lane {
    std::uint32_t track;
    Cycles reached{};
  };
  std::map<std::string, Lane> lanes;
  const auto show = [&](const std::string& name, const RunRecord::Step& step, Cycles from, Cycles to, State state) {
    const auto [entry, added] =
        lanes.try_emplace(name, Lane{static_cast<std::uint32_t>(tracks_.size() + lanes.size())});
    if (added) {
      shared_->listener.on_track(name);
    }
    // A kernel that starts under the one before it shows from that one's end.
    Lane& lane = entry->second;
    ActivityListener::Slice slice{lane.track, std::max(from, lane.reached), to, state, step.name};
    if (slice.from < slice.to) {
      lane.reached = to;
      shared_->show(slice);
    }
  };
  for (const StepPass& pass : passes_by_end(steps)) {
    const std::string name = fmt::format("stream{}", pass.stream);
    show(name, steps[pass.step], pass.ready, pass.start, State::kStartup);
    show(name, steps[pass.step], pass.start, pass.end, State::kBusy);
  }
  Cycles reached;
  for (const RunRecord::Step& step : steps) {
    if (!step.in_stream && step.cycles > Cycles{}) {
      show("steps", step, reached, reached + step.cycles, State::kBusy);
      reached += step.cycles;
    }
  }
}

}  // namespace systole
