#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <systole/common/unit.hpp>
#include <systole/timeline/passes.hpp>
#include <systole/verdict/judge.hpp>

namespace systole {
namespace {

/// A GPU has no chain of commands within a kernel, so even a lightly loaded memory may be waited for.
constexpr double kIdleGpuLoad = 0.02;

/// An SM counts the use of each in NAME_cycles.
constexpr std::array<std::string_view, 8> kSmParts{"tensor", "float",   "integer",    "half",
                                                   "double", "special", "load_store", "issue"};

using Owner = std::pair<std::string, std::string>;  // A unit and a cause.

std::string without_digits(std::string name) {
  std::erase_if(name, [](char letter) { return letter >= '0' && letter <= '9'; });
  return name;
}

/// What a GPU did between two changes in the commands that run.
struct GpuPhase {
  Cycles from{};
  Cycles to{};
  std::map<Owner, double> uses{};  ///< Cycles at its limit, for the most used unit of each kind.
  double throttled = 0;
  std::array<double, kStateNames.size()> states{};  ///< Added up over the SMs that had work.
  Bytes memory{};

  void add_sm(const UnitRecord& before, const UnitRecord& after) {
    const auto growth = [&](std::string_view name) {
      return static_cast<double>(after.counter(name)) - static_cast<double>(before.counter(name));
    };
    if (growth("warp_instructions") <= 0) {
      return;
    }
    for (const std::string_view part : kSmParts) {
      use({"sm", std::string(part)}, growth(std::string(part) + "_cycles"));
    }
    throttled = std::max(throttled, growth("throttled_cycles"));
    double active = 0;
    for (const auto& [state, cycles] : after.cycles) {
      const double spent = state == State::kIdle ? 0 : std::max(0.0, cycles.real() - before.cycles_in(state).real());
      in(state) += spent;
      active += spent;
    }
    in(State::kIdle) += std::max(0.0, (to - from).real() - active);
  }

  void use(const Owner& owner, double cycles) { uses[owner] = std::max(uses[owner], cycles); }
  double& in(State state) { return states[static_cast<std::size_t>(state)]; }
};

class GpuJudge : public Judge, private ProbeListener {
 public:
  GpuJudge(Unit& scheduler, std::span<Unit* const> units) {
    for (Unit* unit : units) {
      const std::string_view kind = unit->unit_kind();
      const bool own = chip_of(unit->name()) == chip_of(scheduler.name());
      if (kind == "link" || (own && (kind == "sm" || kind == "cache" || kind == "dram" || kind == "dma"))) {
        units_.push_back(unit);
      }
    }
    before_.resize(units_.size());
    probe_named(scheduler, "running")->listen(*this, 0);
  }

  void complete(RunRecord& run) override {
    if (run.slice) {
      for (const LinkRecord& link : run.slice->links) {
        media_[without_digits(link.unit)] = link.medium;
      }
    }
    Verdict draft;
    const std::vector<StepPass> by_end = passes_by_end(run.steps);
    Cycles reached = by_end.empty() ? Cycles{} : std::min(run.cycles, by_end.back().end);
    draft.shares.push_back(run.slice ? Verdict::Share{"slice", "peers", run.cycles - reached}
                                     : Verdict::Share{"hbm", "bandwidth", run.cycles - reached});
    // From the last pass back: before each comes the one whose end let it start, or which it overlapped.
    std::vector<Cycles> by_step(run.steps.size());
    for (auto pass = by_end.rbegin(); pass != by_end.rend(); ++pass) {
      if (pass->end > reached || pass->start >= reached) {
        continue;
      }
      const auto before = std::find_if(pass + 1, by_end.rend(), [&](const StepPass& other) {
        return other.stream == pass->stream || other.end <= pass->start;
      });
      const Cycles begins = std::max(pass->start, before == by_end.rend() ? Cycles{} : before->end);
      draft.shares.push_back({"scheduler", "launch", reached - pass->end});
      share_out(draft, begins, pass->end, pass->kernel);
      by_step[pass->step] += pass->end - begins;
      reached = begins;
    }
    for (std::size_t i = 0; i < by_step.size(); ++i) {
      draft.chain.push_back({run.steps[i].name, by_step[i]});
    }
    draft.shares.push_back({"scheduler", "launch", reached});
    run.verdict = settled(draft, run, kIdleGpuLoad);
    if (!run.slice) {
      add_traffic(run, by_end);
    }
  }

 private:
  void on_value(std::uint32_t /*tag*/, Cycles at, std::uint64_t running) override {
    if (running != running_) {
      if (running_ > 0) {
        close_phase(at);
      }
      running_ = running;
      since_ = at;
    }
  }
  void on_span(std::uint32_t /*tag*/, Cycles /*from*/, Cycles /*to*/) override {}

  void close_phase(Cycles now) {
    const Cycles last = phases_.empty() ? Cycles{} : phases_.back().to;
    GpuPhase& phase = phases_.emplace_back(GpuPhase{since_, now});
    for (std::size_t i = 0; i < units_.size(); ++i) {
      UnitRecord after = units_[i]->record(now);
      const UnitRecord& before = before_[i];
      if (after.kind == "sm") {
        phase.add_sm(before, after);
      } else {
        const std::string owner = after.kind == "link" ? without_digits(after.name) : role_of(after);
        phase.use({owner, "bandwidth"}, after.load * now.real() - before.load * last.real());
      }
      if (after.kind == "dram") {
        const auto moved = [](const UnitRecord& dram) {
          return dram.counter("read_bytes") + dram.counter("write_bytes");
        };
        phase.memory += Bytes{moved(after) - moved(before)};
      }
      before_[i] = std::move(after);
    }
  }

  std::span<const GpuPhase> phases_within(Cycles from, Cycles to) const {
    const auto first = std::ranges::upper_bound(phases_, from, {}, &GpuPhase::to);
    return {first, std::ranges::lower_bound(first, phases_.end(), to, {}, &GpuPhase::from)};
  }

  GpuPhase sum_of_phases(Cycles from, Cycles to) const {
    GpuPhase sum;
    for (const GpuPhase& phase : phases_within(from, to)) {
      const double part =
          ratio_of((std::min(to, phase.to) - std::max(from, phase.from)).count(), (phase.to - phase.from).count());
      for (const auto& [owner, cycles] : phase.uses) {
        sum.uses[owner] += part * cycles;
      }
      sum.throttled += part * phase.throttled;
      for (std::size_t i = 0; i < sum.states.size(); ++i) {
        sum.states[i] += part * phase.states[i];
      }
    }
    return sum;
  }

  /// The most used resource owns the cycles that its work takes at its limit. What the SMs did explains the rest.
  void share_out(Verdict& draft, Cycles from, Cycles to, bool kernel) const {
    GpuPhase sum = sum_of_phases(from, to);
    std::erase_if(sum.uses, [&](const auto& use) {
      const std::string unit = unit_named(use.first.first);
      return kernel ? unit == "pcie" || unit == "copy" : unit == "sm" || unit == "l2";
    });
    sum.uses.try_emplace({kernel ? "sm" : "copy", kernel ? "issue" : "bandwidth"}, 0);
    Cycles left = to - from;
    const auto give = [&](const Owner& owner, double cycles) {
      const Cycles share{static_cast<std::uint64_t>(std::clamp(cycles, 0.0, left.real()))};
      draft.shares.push_back({unit_named(owner.first), owner.second, share});
      left -= draft.shares.back().cycles;
    };
    const auto& [top, used] = *std::ranges::max_element(
        sum.uses, {}, [&](const auto& use) { return use.second + (use.first.first == "sm" ? sum.throttled : 0); });
    const bool in_sm = top.first == "sm";
    give(top, used);
    give({"sm", "throttle"}, in_sm ? sum.throttled : 0);
    if (!kernel) {
      give({top.first, "latency"}, left.real());
      return;
    }
    // Cycles that the resource owns are taken from the states which it causes.
    double explained = total_of(sum.states) * (1 - ratio_of(left.count(), (to - from).count()));
    for (const State state :
         in_sm ? std::array{State::kPipeBusy, State::kBusy} : std::array{State::kMemory, State::kBarrier}) {
      const double taken = std::min(explained, sum.in(state));
      sum.in(state) -= taken;
      explained -= taken;
    }
    const bool with_peers = std::ranges::any_of(
        sum.uses, [&](const auto& use) { return use.second >= 1 && media_.contains(use.first.first); });
    const double scale = left.real() / std::max(1.0, total_of(sum.states));
    for (std::size_t i = 1; i < sum.states.size(); ++i) {
      const bool remote = with_peers && static_cast<State>(i) == State::kMemory;
      give({"sm", remote ? "memory_or_peers" : std::string(kStateNames[i])}, sum.states[i] * scale);
    }
    give({"sm", "idle"}, left.real());
  }

  /// A link between GPUs goes by its medium, whether a GPU or a switch sends on it.
  std::string unit_named(const std::string& owner) const {
    const auto medium = media_.find(owner);
    return medium != media_.end() ? medium->second : owner.substr(owner.rfind('.') + 1);
  }

  static double total_of(std::span<const double> values) { return std::accumulate(values.begin(), values.end(), 0.0); }

  /// Traffic cannot be told apart while another stream works, or where no change parts two passes.
  void add_traffic(RunRecord& run, std::span<const StepPass> by_end) const {
    for (const StepPass& pass : by_end) {
      run.steps[pass.step].memory_bytes = Bytes{};
    }
    Cycles next_start = Cycles::max();  // Of the passes that end later.
    for (std::size_t i = by_end.size(); i-- > 0;) {
      const StepPass& pass = by_end[i];
      const StepPass before = i > 0 ? by_end[i - 1] : StepPass{};
      const bool followed = i + 1 < by_end.size() && by_end[i + 1].stream == pass.stream;
      const bool alone =
          (before.end <= pass.start || before.stream == pass.stream) && (next_start >= pass.end || followed);
      const std::span<const GpuPhase> own = phases_within(before.end, pass.end);
      std::optional<Bytes>& bytes = run.steps[pass.step].memory_bytes;
      if (bytes && alone && !own.empty() && own.front().from >= before.end && own.back().to == pass.end) {
        for (const GpuPhase& phase : own) {
          *bytes += phase.memory;
        }
      } else {
        bytes.reset();
      }
      next_start = std::min(next_start, pass.start);
    }
  }

  std::vector<Unit*> units_;
  std::vector<UnitRecord> before_;
  std::vector<GpuPhase> phases_;
  std::map<std::string, std::string> media_;  ///< By links' names, without their digits.
  std::uint64_t running_ = 0;
  Cycles since_;
};

}  // namespace

std::unique_ptr<Judge> gpu_judge(Unit& scheduler, std::span<Unit* const> units) {
  return std::make_unique<GpuJudge>(scheduler, units);
}

}  // namespace systole
