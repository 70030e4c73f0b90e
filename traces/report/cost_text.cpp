#include <fmt/core.h>

#include <algorithm>
#include <systole/common/text.hpp>
#include <systole/report/cost_text.hpp>
#include <systole/report/wording.hpp>

namespace systole {
namespace {

std::string energy_shares_text(std::vector<EnergyRecord::Share> shares, double total) {
  constexpr double kLeastShown = 0.005;
  std::ranges::stable_sort(shares, std::greater{}, &EnergyRecord::Share::joules);
  std::vector<std::string> parts;
  for (const auto& [name, joules] : shares) {
    if (joules >= kLeastShown * total) {
      parts.push_back(
          fmt::format("{} {}", name == "on_chip" ? "on-chip movement" : name, report::percent(joules / total)));
    }
  }
  return list_of(parts, ", ");
}

}  // namespace

std::string joules_text(double joules) {
  for (const char* prefix : {"", "m", "u", "n"}) {
    if (joules >= 1 || joules == 0) {
      return fmt::format("{:.{}f} {}J", joules, joules < 10 ? 3 : (joules < 100 ? 2 : 1), prefix);
    }
    joules *= 1000;
  }
  return fmt::format("{:.4g} pJ", joules);
}

void write_cost_text(std::ostream& out, const RunRecord& run) {
  const EnergyRecord& energy = run.energy;
  if (energy.joules() > 0) {
    const std::string efficiency =
        run.flops() == 0 ? "" : fmt::format(", {:.3g} TFLOP/s per W", energy.tflops_per_watt(run.flops()));
    report::write_line(out, "energy",
                       fmt::format("{}, {:.1f} W on average{}; an estimate, with {}", joules_text(energy.joules()),
                                   energy.mean_watts(), efficiency,
                                   energy.fitted.empty() ? "no price fitted to a real chip"
                                                         : list_of(energy.fitted, " and ") + " fitted"));
    report::write_line(out, "  by kind", energy_shares_text(energy.by_kind(), energy.joules()));
    report::write_line(out, "  by unit", energy_shares_text(energy.by_unit(), energy.joules()));
  }
  if (run.area.mm2() > 0) {
    const std::string chips = run.area.chips > 1 ? fmt::format(" in {} chips", run.area.chips) : "";
    report::write_line(out, "area", fmt::format("{:.1f} mm2{}, from assumed figures", run.area.mm2(), chips));
  }
}

}  // namespace systole
