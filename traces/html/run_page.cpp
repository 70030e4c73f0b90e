#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <nlohmann/json.hpp>
#include <systole/common/text.hpp>
#include <systole/html/run_page.hpp>
#include <systole/report/text_report.hpp>
#include <systole/report/verdict_text.hpp>

namespace systole {
namespace page {
namespace {

using Data = nlohmann::ordered_json;

constexpr std::size_t kMostSteps = 5000;
constexpr std::size_t kMostLines = 200;
constexpr std::size_t kLongestName = 200;

Data first_lines(std::vector<std::string> lines) {
  if (const std::size_t count = lines.size(); count > kMostLines) {
    lines.resize(kMostLines);
    lines.push_back(fmt::format("{} more are in the JSON report.", count - kMostLines));
  }
  return lines;
}

Data verdict_data(const RunRecord& run) {
  Data shares = Data::array();
  for (const Verdict::Share& share : run.verdict.shares) {
    shares.push_back({{"text", text_of(share)}, {"cycles", share.cycles.count()}});
  }
  Data chain = Data::array();
  for (const auto& [name, cycles] : run.verdict.chain) {
    chain.push_back({{"name", name.substr(0, kLongestName)}, {"cycles", cycles.count()}});
  }
  return {{"headline", verdict_headline(run)}, {"shares", shares}, {"chain", chain}, {"idle", run.verdict.idle}};
}

Data units(const RunRecord& run) {
  Data rows = Data::array();
  for (const UnitRecord& unit : unit_rows(run)) {
    Data cycles = Data::object();
    for (const auto& [state, count] : unit.cycles) {
      cycles[std::string(name_of(state))] = count.count();
    }
    if (unit.kind != "sync") {
      rows.push_back({{"name", unit.name}, {"cycles", cycles}});
    }
  }
  return rows;
}

/// The highest among the units of each role.
Data loads(const RunRecord& run) {
  std::map<std::string, double> highest;
  for (const UnitRecord& unit : run.units) {
    double& load = highest[role_of(unit)];
    load = std::max(load, unit.load);
  }
  Data rows = Data::array();
  for (const auto& [role, load] : highest) {
    if (load > 0) {
      rows.push_back({{"name", role}, {"load", load}});
    }
  }
  return rows;
}

Data memory(const RunRecord& run) {
  Data levels = Data::array();
  for (const RunRecord::Traffic& level : run.traffic()) {
    levels.push_back({{"level", level.level}, {"read", level.read.count()}, {"written", level.written.count()}});
  }
  return levels;
}

Data longest_steps(const RunRecord& run) {
  std::vector<const RunRecord::Step*> steps(run.steps.size());
  std::ranges::transform(run.steps, steps.begin(), [](const RunRecord::Step& step) { return &step; });
  std::ranges::sort(steps,
                    [](const auto* a, const auto* b) { return std::pair(b->cycles, a) < std::pair(a->cycles, b); });
  steps.resize(std::min(steps.size(), kMostSteps));
  Data rows = Data::array();
  for (const RunRecord::Step* step : steps) {
    rows.push_back({{"name", step->name.substr(0, kLongestName)},
                    {"cycles", step->cycles.count()},
                    {"flops", step->flops},
                    {"bytes", step->memory_bytes ? Data(step->memory_bytes->count()) : Data()}});
  }
  return rows;
}

Data settings(const RunRecord& run) {
  const std::map<std::string, RunRecord::Source> sources(run.sources.begin(), run.sources.end());
  Data rows = Data::array();
  for (const auto& [key, value] : run.settings) {
    const RunRecord::Source source = sources.contains(key) ? sources.at(key) : RunRecord::Source{};
    rows.push_back({{"key", key},
                    {"value", std::visit([](const auto& scalar) { return Data(scalar); }, value)},
                    {"mark", source.mark},
                    {"note", source.note}});
  }
  return rows;
}

Data energy(const EnergyRecord& record) {
  if (record.joules() == 0) {
    return {};
  }
  const auto pairs = [](const std::vector<EnergyRecord::Share>& shares) {
    Data rows = Data::array();
    for (const auto& [name, joules] : shares) {
      rows.push_back(Data::array({name, joules}));
    }
    return rows;
  };
  const std::string fitted =
      record.fitted.empty() ? "none is fitted to a measurement" : "fitted: " + list_of(record.fitted, " and ");
  return {{"joules", record.joules()},
          {"about", fmt::format("Counts of activity times the energy settings, plus static power; {}.", fitted)},
          {"by_kind", pairs(record.by_kind())},
          {"by_unit", pairs(record.by_unit())}};
}

Data area(const AreaRecord& record) {
  Data parts = Data::array();
  for (const auto& [name, mm2] : record.parts) {
    parts.push_back(Data::array({name, mm2 * record.chips}));
  }
  return record.mm2() > 0 ? Data{{"total", record.mm2()}, {"parts", parts}} : Data();
}

/// The number that ends the name of a link's unit, or 0.
unsigned port_of(std::string_view unit) {
  unit.remove_prefix(unit.find_last_not_of("0123456789") + 1);
  unsigned port = 0;
  std::from_chars(unit.data(), unit.data() + unit.size(), port);
  return port;
}

/// A large slice has tens of thousands of links, so each is a bare row that numbers its ends and its medium.
Data slice(const SliceRecord& record) {
  Data nodes = Data::array();
  std::map<std::string, std::size_t> node_numbers;
  const auto node = [&](const LinkRecord::End& end) {
    const auto [entry, added] = node_numbers.try_emplace(end.name, nodes.size());
    if (added) {
      nodes.push_back({{"name", end.name}, {"at", end.chip ? Data(end.coordinates) : Data()}});
    }
    return entry->second;
  };
  std::vector<std::string> media;
  Data links = Data::array();
  for (const LinkRecord& link : record.links) {
    if (std::ranges::count(media, link.medium) == 0) {
      media.push_back(link.medium);
    }
    const auto medium = std::ranges::find(media, link.medium) - media.begin();
    links.push_back(
        {node(link.from), node(link.to), medium, port_of(link.unit), link.bytes.count(), link.busy.count()});
  }
  return {{"name", record.name}, {"shape", record.shape}, {"nodes", nodes}, {"media", media}, {"links", links}};
}

Data figures(const RunRecord& run) {
  Data texts = Data::array();
  for (const RunRecord::Figure& figure : run.figures) {
    texts.push_back(figure.text);
  }
  return texts;
}

Data data_of(const RunRecord& run) {
  return {{"workload", run.workload},
          {"platform", run.platform},
          {"summary", run.summary},
          {"failures", first_lines(run.failures)},
          {"notes", first_lines(run.all_notes())},
          {"finished", !run.steps.empty()},
          {"sampled", run.sampled()},
          {"check", name_of(run.check)},
          {"values", run.values},
          {"cycles", run.cycles.count()},
          {"clock", run.clock.count()},
          {"flops", run.flops()},
          {"utilization", run.utilization()},
          {"peak_flops", run.peak_flops},
          {"peak_bandwidth", run.peak_bandwidth},
          {"memory_bytes", memory_bytes_of(run).count()},
          {"figures", figures(run)},
          {"verdict", verdict_data(run)},
          {"roofline", roofline_text(run)},
          {"units", units(run)},
          {"loads", loads(run)},
          {"memory", memory(run)},
          {"steps", longest_steps(run)},
          {"steps_left_out", run.steps.size() - std::min(run.steps.size(), kMostSteps)},
          {"energy", energy(run.energy)},
          {"area", area(run.area)},
          {"slice", run.slice ? slice(*run.slice) : Data()},
          {"settings", settings(run)}};
}

}  // namespace
}  // namespace page

void write_run_page(std::ostream& out, const HtmlPages& pages, const RunRecord& run, std::string_view timeline,
                    std::string_view wavefront) {
  std::string json = page::data_of(run).dump(-1, ' ', false, page::Data::error_handler_t::replace);
  json.pop_back();  // Its closing brace.
  json += fmt::format(R"(,"timeline":{},"wavefront":{}}})", timeline, wavefront);
  pages.write(out, "run", fmt::format("{} on {}", run.workload, run.platform), json);
}

}  // namespace systole
