#include <fmt/format.h>

#include <algorithm>
#include <ostream>
#include <systole/common/text.hpp>
#include <systole/report/cost_text.hpp>
#include <systole/report/kernel_text.hpp>
#include <systole/report/slice_text.hpp>
#include <systole/report/text_report.hpp>
#include <systole/report/verdict_text.hpp>
#include <systole/report/wording.hpp>

namespace systole {
namespace {

using report::percent;
using report::rate;

std::string bound_of(const RunRecord& run) {
  const UnitRecord& unit = run.most_loaded();
  if (run.bound() == "latency") {
    return fmt::format("latency (launch, start-up and waits): the most loaded unit, {}, is at {} of its limit",
                       unit.name, percent(unit.load));
  }
  std::string text = fmt::format("{}: {} is at {} of its limit", run.bound(), unit.name, percent(unit.load));
  if (unit.kind == "mxu" && unit.cycles_in(State::kBusy) > Cycles{}) {
    const double streaming = static_cast<double>(unit.counter("stream_cycles")) / run.cycles.real();
    const double filled =
        static_cast<double>(unit.counter("multiply_adds")) / static_cast<double>(unit.counter("padded_multiply_adds"));
    text += fmt::format(", streaming in {} of cycles with {} padding", percent(std::min(streaming, 1.0)),
                        percent(1 - filled));
  }
  return text;
}

std::string stalls_of(const UnitRecord& unit, Cycles total) {
  auto stalls = unit.cycles;
  std::erase_if(stalls, [](const auto& entry) { return entry.first <= State::kBusy || entry.second == Cycles{}; });
  std::ranges::sort(
      stalls, [](const auto& a, const auto& b) { return std::pair(b.second, a.first) < std::pair(a.second, b.first); });
  std::vector<std::string> parts;
  parts.reserve(stalls.size());
  for (const auto& [state, cycles] : stalls) {
    parts.push_back(fmt::format("{} {}", name_of(state), percent(cycles.real() / total.real())));
  }
  return parts.empty() ? "" : "  " + list_of(parts, ", ");
}

/// One record that stands for all the SMs which had work: their cycles, added up.
UnitRecord sum_of_sms(const RunRecord& run) {
  UnitRecord sum;
  std::size_t all = 0;
  std::size_t used = 0;
  for (const UnitRecord& unit : run.units) {
    if (unit.kind != "sm") {
      continue;
    }
    const bool worked = unit.cycles_in(State::kIdle) < run.cycles;
    ++all;
    used += worked ? 1 : 0;
    sum.cycles.resize(unit.cycles.size());
    for (std::size_t i = 0; i < unit.cycles.size(); ++i) {
      sum.cycles[i] = {unit.cycles[i].first, sum.cycles[i].second + (worked ? unit.cycles[i].second : Cycles{})};
    }
    sum.name = fmt::format("{}sm* ({} of {} in use)", unit.name.substr(0, unit.name.rfind('.') + 1), used, all);
  }
  if (used == 0) {
    sum.cycles = {{State::kIdle, run.cycles}};
  }
  return sum;
}

void write_units(std::ostream& out, const RunRecord& run) {
  const std::vector<UnitRecord> rows = unit_rows(run);
  const std::size_t width = std::ranges::max(rows, {}, [](const auto& unit) { return unit.name.size(); }).name.size();
  out << fmt::format("\n  {:<{}}  {:>6}  {:>6}  stalls\n", "unit", width, "busy", "idle");
  for (const UnitRecord& unit : rows) {
    Cycles total;
    for (const auto& entry : unit.cycles) {
      total += entry.second;
    }
    if (unit.kind != "sync") {
      out << fmt::format("  {:<{}}  {:>6}  {:>6}{}\n", unit.name, width,
                         percent(unit.cycles_in(State::kBusy).real() / total.real()),
                         percent(unit.cycles_in(State::kIdle).real() / total.real()), stalls_of(unit, total));
    }
  }
}

std::string step_text(const RunRecord::Step& step, const RunRecord& run) {
  std::string text = fmt::format("{}: {:.3f} us", step.name, run.microseconds(step.cycles));
  if (step.in_stream) {
    text += fmt::format(", working from {:.3f} to {:.3f} us in stream {}", run.microseconds(step.in_stream->start),
                        run.microseconds(step.in_stream->end), step.in_stream->stream);
  }
  return text;
}

/// Of very many, only the longest, in their order.
void write_steps(std::ostream& out, const RunRecord& run) {
  constexpr std::size_t kMostListed = 64;
  constexpr std::size_t kLongestListed = 10;
  std::vector<const RunRecord::Step*> listed;
  listed.reserve(run.steps.size());
  for (const RunRecord::Step& step : run.steps) {
    listed.push_back(&step);
  }
  if (listed.size() > kMostListed) {
    std::ranges::stable_sort(listed, std::greater{}, &RunRecord::Step::cycles);
    listed.resize(kLongestListed);
    std::ranges::sort(listed);
    report::write_line(out, "steps",
                       fmt::format("{}, of which these are the longest; --csv lists all", run.steps.size()));
  }
  for (const RunRecord::Step* step : listed) {
    report::write_line(out, "step", step_text(*step, run));
  }
}

}  // namespace

std::vector<UnitRecord> unit_rows(const RunRecord& run) {
  std::vector<UnitRecord> rows;
  if (std::ranges::count(run.units, "sm", &UnitRecord::kind) > 0) {
    rows.push_back(sum_of_sms(run));
  }
  std::ranges::copy_if(run.units, std::back_inserter(rows), [](const UnitRecord& unit) { return unit.kind != "sm"; });
  if (run.slice) {
    rows = sums_over_chips(rows);
  }
  return rows;
}

void write_text_report(std::ostream& out, const RunRecord& run) {
  const auto line = [&](std::string_view label, std::string_view text) { report::write_line(out, label, text); };
  out << fmt::format("{} on {}: {}\n", run.workload, run.platform, run.summary);
  for (const std::string& note : run.all_notes()) {
    line("note", note);
  }
  line(run.steps.empty() ? "FAILED after" : "time",
       fmt::format("{:.3f} us, {} cycles at {:g} MHz", run.microseconds(run.cycles), run.cycles.count(),
                   run.clock.real() / 1e6));
  if (run.cycles == Cycles{}) {
    return;
  }
  if (run.steps.size() > 1) {
    write_steps(out, run);
  }
  const double seconds = run.cycles.real() / run.clock.real();
  if (run.flops() > 0) {
    line("utilisation",
         fmt::format("{}: {} of a peak of {}", percent(run.utilization()),
                     rate(static_cast<double>(run.flops()) / seconds, "FLOP"), rate(run.peak_flops, "FLOP")));
  }
  for (const RunRecord::Figure& figure : run.figures) {
    line("model", figure.text);
  }
  if (!run.steps.empty()) {
    line("bound by", bound_of(run));
  }
  write_verdict_text(out, run);
  for (const RunRecord::Traffic& level : run.traffic()) {
    line(level.level,
         fmt::format("{} read, {} written, {}", approximate_size(level.read.real()),
                     approximate_size(level.written.real()), rate((level.read + level.written).real() / seconds, "B")));
  }
  for (const UnitRecord& unit : run.units) {
    if (unit.kind == "player" && unit.counter("reads") > 0) {
      const double mean =
          run.microseconds(Cycles{unit.counter("read_latency_cycles")}) / static_cast<double>(unit.counter("reads"));
      line("read latency", fmt::format("{:.1f} ns on average, from entering the queue", 1000 * mean));
    }
  }
  write_cost_text(out, run);
  if (run.slice) {
    write_slice_text(out, run);
  }
  line("check", run.values ? name_of(run.check) : "skipped: timing only");
  if (const KernelRecord* kernel = run.longest_kernel()) {
    write_kernel_text(out, *kernel);
  }
  write_units(out, run);
}

}  // namespace systole
