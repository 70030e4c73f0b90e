#include <algorithm>
#include <systole/common/unit.hpp>
#include <systole/verdict/judge.hpp>

namespace systole {
namespace {

/// Up to the last time that the player waited for a request's cycle, the trace set the pace. The rest is the DRAM's.
class TraceJudge : public Judge, private ProbeListener {
 public:
  explicit TraceJudge(Unit& player) : reads_(counter_named(player, "reads")), writes_(counter_named(player, "writes")) {
    probe_named(player, "state")->listen(*this, 0);
  }

  void complete(RunRecord& run) override {
    const UnitRecord& dram = *std::ranges::find(run.units, "dram", &UnitRecord::kind);
    const std::uint64_t requests = reads_() + writes_();
    const Cycles behind = run.cycles - std::min(run.cycles, caught_up_);
    const double on_buses = dram.load * run.cycles.real() * ratio_of(requests - sent_in_time_, requests);
    const Cycles transfer = std::min(behind, Cycles{static_cast<std::uint64_t>(on_buses)});
    const std::string role = role_of(dram);
    run.verdict = settled(
        {{{"player", "pace", run.cycles - behind}, {role, "bandwidth", transfer}, {role, "rows", behind - transfer}}},
        run, 0.5);
  }

 private:
  void on_value(std::uint32_t /*tag*/, Cycles at, std::uint64_t value) override {
    const bool idle = static_cast<State>(value) == State::kIdle;
    if (idle) {
      sent_when_idle_ = reads_() + writes_();
    } else if (idle_) {
      caught_up_ = at;
      sent_in_time_ = sent_when_idle_;
    }
    idle_ = idle;
  }
  void on_span(std::uint32_t /*tag*/, Cycles /*from*/, Cycles /*to*/) override {}

  const std::function<std::uint64_t()>& reads_;
  const std::function<std::uint64_t()>& writes_;
  bool idle_ = true;
  Cycles caught_up_;
  std::uint64_t sent_when_idle_ = 0;
  std::uint64_t sent_in_time_ = 0;
};

}  // namespace

std::unique_ptr<Judge> trace_judge(Unit& player) { return std::make_unique<TraceJudge>(player); }

}  // namespace systole
