#include <algorithm>
#include <nlohmann/json.hpp>
#include <ostream>
#include <systole/report/json_report.hpp>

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

}  // namespace

void write_json_report(std::ostream& out, const RunRecord& run) {
  Json units = Json::array();
  std::uint64_t instructions = 0;
  for (const UnitRecord& unit : run.units) {
    units.push_back(unit_of(unit));
    instructions += unit.counter("instructions");
  }
  Json memory = Json::object();
  for (const RunRecord::Traffic& level : run.traffic()) {
    memory[level.level] = {{"read_bytes", level.read.count()}, {"write_bytes", level.written.count()}};
  }
  Json steps = Json::array();
  for (const RunRecord::Step& step : run.steps) {
    steps.push_back({{"name", step.name},
                     {"cycles", step.cycles.count()},
                     {"time_us", run.microseconds(step.cycles)},
                     {"flops", step.flops}});
  }
  const Json report{
      {"format", kFormat},
      {"platform", {{"name", run.platform}, {"config", config_of(run)}}},
      {"workload", {{"name", run.workload}, {"summary", run.summary}, {"notes", run.notes}}},
      {"cycles", run.cycles.count()},
      {"time_us", run.microseconds(run.cycles)},
      {"flops", run.flops()},
      {"utilization", run.utilization()},
      {"bound", run.bound()},
      {"sampled", false},
      {"check", name_of(run.check)},
      {"failures", run.failures},
      {"units", units},
      {"memory", memory},
      {"steps", steps},
      {"host", {{"seconds", run.host_seconds}, {"instructions", instructions}}},
  };
  out << report.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

}  // namespace systole
