#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <ostream>
#include <systole/report/json_report.hpp>
#include <systole/report/json_stream.hpp>
#include <systole/report/slice_text.hpp>
#include <systole/report/verdict_text.hpp>

namespace systole {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;

Json config_of(const RunRecord& run) {
  Json config = Json::object();
  for (const auto& [key, value] : run.settings) {
    std::string path = "/" + key;
    std::ranges::replace(path, '.', '/');
    std::visit([&](const auto& scalar) { config[Json::json_pointer(path)] = scalar; }, value);
  }
  return config;
}

Json unit_of(const UnitRecord& unit) {
  Json cycles = Json::object();
  for (const auto& [state, count] : unit.cycles) {
    cycles[std::string(name_of(state))] = count.count();
  }
  Json counters = Json::object();
  for (const auto& [name, count] : unit.counters) {
    counters[name] = count;
  }
  return {{"name", unit.name}, {"kind", unit.kind}, {"cycles", cycles}, {"counters", counters}, {"load", unit.load}};
}

Json occupancy_of(const KernelRecord& kernel) {
  return {{"blocks_per_sm", kernel.occupancy.blocks_per_sm},
          {"limit", kernel.occupancy.limit},
          {"warps_per_sm", kernel.occupancy.warps_per_sm},
          {"achieved_warps_per_sm", kernel.occupancy.achieved_warps}};
}

Json stalls_of(const KernelRecord::Stalls& stalls) {
  Json cycles = Json::object();
  for (const auto& [cause, count] : stalls.by_cause) {
    cycles[std::string(name_of(cause))] = count;
  }
  return cycles;
}

Json profile_of(const KernelRecord& kernel) {
  Json lines = Json::array();
  for (const KernelRecord::Line& line : kernel.hot_lines) {
    lines.push_back({{"line", line.number},
                     {"text", line.text},
                     {"origin", line.origin},
                     {"issued", line.issued},
                     {"cause", name_of(line.stalls.main_cause())},
                     {"stall_cycles", stalls_of(line.stalls)}});
  }
  return {{"entry", kernel.entry},
          {"file", kernel.file},
          {"grid", kernel.grid},
          {"block", kernel.block},
          {"cluster", kernel.cluster},
          {"registers", kernel.registers},
          {"registers_estimated", kernel.registers_estimated},
          {"shared_bytes", kernel.shared.count()},
          {"instructions", kernel.instructions},
          {"active_lanes", ratio_of(kernel.thread_instructions, kernel.instructions)},
          {"global_requests", kernel.global_requests},
          {"global_sectors", kernel.global_sectors},
          {"sectors_per_request", ratio_of(kernel.global_sectors, kernel.global_requests)},
          {"shared_requests", kernel.shared_requests},
          {"shared_passes", kernel.shared_passes},
          {"bank_conflicts", kernel.bank_conflicts},
          {"l1_read_sectors", kernel.l1.reads()},
          {"l1_hit_rate", ratio_of(kernel.l1.hits, kernel.l1.reads())},
          {"l2_read_sectors", kernel.l2.reads()},
          {"l2_hit_rate", ratio_of(kernel.l2.hits, kernel.l2.reads())},
          {"stall_cycles", stalls_of(kernel.stalls)},
          {"hot_lines", lines},
          {"simulated_block_share", kernel.simulated_blocks},
          {"simulated_instruction_share", kernel.simulated_work},
          {"reused_launches", kernel.reused_launches}};
}

void add_kernel(Json& to, const KernelRecord& kernel) {
  to["occupancy"] = occupancy_of(kernel);
  to["profile"] = profile_of(kernel);
}

Json step_of(const RunRecord::Step& step, const RunRecord& run) {
  Json json{{"name", step.name},
            {"cycles", step.cycles.count()},
            {"time_us", run.microseconds(step.cycles)},
            {"flops", step.flops}};
  if (step.memory_bytes) {
    json["memory_bytes"] = step.memory_bytes->count();
  }
  if (step.in_stream) {
    json["stream"] = step.in_stream->stream;
    json["start"] = step.in_stream->start.count();
    json["end"] = step.in_stream->end.count();
  }
  if (step.kernel) {
    add_kernel(json, *step.kernel);
  }
  return json;
}

void add_verdict(Json& report, const RunRecord& run) {
  Json shares = Json::array();
  for (const Verdict::Share& share : run.verdict.shares) {
    shares.push_back({{"unit", share.unit},
                      {"cause", share.cause},
                      {"text", text_of(share)},
                      {"cycles", share.cycles.count()},
                      {"share", share.cycles.real() / run.cycles.real()}});
  }
  Json chain = Json::array();
  for (const auto& [name, cycles] : run.verdict.chain) {
    chain.push_back({{"name", name}, {"cycles", cycles.count()}, {"share", cycles.real() / run.cycles.real()}});
  }
  report["verdict"] = {
      {"text", verdict_headline(run)}, {"shares", shares}, {"chain", chain}, {"idle", run.verdict.idle}};
  if (const std::optional<Roofline> at = roofline_of(run)) {
    report["roofline"] = {{"flops_per_byte", at->intensity},
                          {"ridge_flops_per_byte", at->ridge},
                          {"roof_flops_per_s", at->roof},
                          {"share", at->share}};
  }
}

Json joules_of(const std::vector<EnergyRecord::Share>& shares) {
  Json joules = Json::object();
  for (const auto& [name, amount] : shares) {
    joules[name] = amount;
  }
  return joules;
}

void add_costs(Json& report, const RunRecord& run) {
  const EnergyRecord& energy = run.energy;
  Json activities = Json::array();
  for (const EnergyRecord::Activity& activity : energy.activities) {
    activities.push_back({{"unit", activity.unit},
                          {"name", activity.name},
                          {"kind", name_of(activity.kind)},
                          {"count", activity.count},
                          {"setting", activity.price_key},
                          {"each_pj", activity.picojoules_each},
                          {"energy_j", activity.joules()}});
  }
  report["energy_j"] = energy.joules();
  report["power_w"] = energy.mean_watts();
  report["tflops_per_w"] = energy.tflops_per_watt(run.flops());
  report["energy"] = {{"by_unit_j", joules_of(energy.by_unit())},
                      {"by_kind_j", joules_of(energy.by_kind())},
                      {"static_w", energy.static_watts},
                      {"activities", activities},
                      {"fitted", energy.fitted}};
  Json parts = Json::object();
  for (const auto& [name, mm2] : run.area.parts) {
    parts[name] = mm2;
  }
  report["area_mm2"] = run.area.mm2();
  report["area"] = {{"mark", "assumed"}, {"chips", run.area.chips}, {"chip_mm2", parts}};
}

Json link_of(const LinkRecord& link, const RunRecord& run) {
  return {{"name", link.unit},
          {"medium", link.medium},
          {"from", link.from.name},
          {"to", link.to.name},
          {"bytes", link.bytes.count()},
          {"busy_cycles", link.busy.count()},
          {"busy_us", run.microseconds(link.busy)}};
}

Json slice_json(const SliceRecord& slice, const RunRecord& run) {
  Json json{{"name", slice.name},
            {"chips", slice.chips},
            {"shape", slice.shape},
            {"wraps", slice.wraps},
            {"twisted", slice.twisted},
            {"placement", slice.placement},
            {"communication_us", run.microseconds(slice.communication)},
            {"exposed_communication_us", run.microseconds(slice.exposed_communication)}};
  if (slice.lower_bound) {
    json["lower_bound_us"] = slice.lower_bound->time.real() / 1e6;
    json["lower_bound_formula"] = slice.lower_bound->formula;
  }
  if (slice.reconfiguration) {
    json["failed_cubes"] = slice.reconfiguration->failed_cubes;
    json["reconfiguration_us"] = run.microseconds(slice.reconfiguration->cycles);
  }
  Json& hottest = json["hottest_links"] = Json::array();
  for (const LinkRecord* link : hottest_links(slice)) {
    hottest.push_back(link_of(*link, run));
  }
  json["links"] = Json::array();
  return json;
}

report::LongArrays long_arrays(const RunRecord& run) {
  const auto unit = [&run](std::size_t i) {
    Json json = unit_of(run.units[i]);
    if (i < run.energy.unit_joules.size()) {
      json["energy_j"] = run.energy.unit_joules[i];
    }
    return json;
  };
  const auto link = [&run](std::size_t i) { return link_of(run.slice->links[i], run); };
  return {{"/units", {run.units.size(), unit}}, {"/slice/links", {run.slice ? run.slice->links.size() : 0, link}}};
}

}  // namespace

void write_json_report(std::ostream& out, const RunRecord& run) {
  std::uint64_t instructions = 0;
  for (const UnitRecord& unit : run.units) {
    instructions += unit.counter("instructions");
  }
  Json memory = Json::object();
  for (const RunRecord::Traffic& level : run.traffic()) {
    memory[level.level] = {{"read_bytes", level.read.count()}, {"write_bytes", level.written.count()}};
  }
  Json steps = Json::array();
  for (const RunRecord::Step& step : run.steps) {
    steps.push_back(step_of(step, run));
  }
  Json report{
      {"format", kFormat},
      {"platform", {{"name", run.platform}, {"config", config_of(run)}}},
      {"workload", {{"name", run.workload}, {"summary", run.summary}, {"notes", run.all_notes()}}},
      {"cycles", run.cycles.count()},
      {"time_us", run.microseconds(run.cycles)},
      {"flops", run.flops()},
      {"utilization", run.utilization()},
      {"bound", run.bound()},
      {"sampled", run.sampled()},
      {"check", name_of(run.check)},
      {"failures", run.failures},
      {"units", Json::array()},
      {"memory", memory},
      {"steps", steps},
  };
  for (const RunRecord::Figure& figure : run.figures) {
    const bool whole = figure.value >= 0 && figure.value < 0x1p63 && figure.value == std::floor(figure.value);
    report["model"][figure.key] = whole ? Json(static_cast<std::uint64_t>(figure.value)) : Json(figure.value);
  }
  if (const KernelRecord* kernel = run.longest_kernel()) {
    add_kernel(report, *kernel);
  }
  add_verdict(report, run);
  add_costs(report, run);
  if (run.slice) {
    report["slice"] = slice_json(*run.slice, run);
  }
  report["host"] = {{"seconds", run.host_seconds}, {"instructions", run.host_instructions.value_or(instructions)}};
  report::write_json(out, report, long_arrays(run));
}

}  // namespace systole
