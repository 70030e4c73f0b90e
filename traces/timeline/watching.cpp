#include <algorithm>
#include <array>
#include <systole/common/unit.hpp>
#include <systole/report/run_record.hpp>
#include <systole/timeline/watching.hpp>

namespace systole {

std::string role_of(const Unit& unit) {
  return role_of(UnitRecord{unit.name(), std::string(unit.unit_kind()), {}, {}});
}

std::string_view chip_of(std::string_view unit) { return unit.substr(0, unit.find('.')); }

Probe* probe_named(Unit& unit, std::string_view name) {
  for (Probe& probe : unit.basic_probes()) {
    if (probe.declaration().name == name) {
      return &probe;
    }
  }
  return nullptr;
}

const std::function<std::uint64_t()>& counter_named(const Unit& unit, std::string_view name) {
  static const std::function<std::uint64_t()> kZero = [] { return std::uint64_t{0}; };
  const auto found = std::ranges::find(unit.counters(), name, &Unit::Counter::name);
  return found == unit.counters().end() ? kZero : found->read;
}

Bytes device_traffic(std::span<Unit* const> units) {
  Bytes bytes;
  for (const Unit* unit : units) {
    if (unit->unit_kind() == "dram") {
      bytes += Bytes{counter_named(*unit, "read_bytes")() + counter_named(*unit, "write_bytes")()};
    }
  }
  return bytes;
}

std::string command_name(std::string_view kind, hal::Site site, const SiteNamer& place) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kVerbs{
      {{"mxu", "matmul"}, {"vpu", "vector"}, {"dma", "copy"}, {"remote_dma", "send"}}};
  const auto* verb = std::ranges::find(kVerbs, kind, [](const auto& entry) { return entry.first; });
  const std::string line = place(site);
  return std::string(verb == kVerbs.end() ? kind : verb->second) + (line.empty() ? "" : " " + line);
}

}  // namespace systole
