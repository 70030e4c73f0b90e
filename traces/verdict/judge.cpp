#include <algorithm>
#include <array>
#include <map>
#include <systole/common/unit.hpp>
#include <systole/report/slice_text.hpp>
#include <systole/verdict/judge.hpp>
#include <tuple>

namespace systole {
namespace {

constexpr std::size_t kLongestChain = 32;

/// Puts a star for the 12 of "layer12/mlp", so that a model's layers count together.
std::string without_scope_numbers(std::string name) {
  for (std::size_t slash = name.find('/', 1); slash != std::string::npos; slash = name.find('/', slash + 1)) {
    if (const std::size_t first = name.find_last_not_of("0123456789", slash - 1) + 1; first < slash) {
      name.replace(first, slash - first, "*");
      slash = first + 1;
    }
  }
  return name;
}

std::vector<std::string> idle_roles(const Verdict& verdict, const RunRecord& run, double idle_load) {
  constexpr std::array<std::string_view, 8> kResources{"mxu", "vpu", "dma", "sram", "dram", "link", "sm", "cache"};
  std::map<std::string, double> loads;
  for (const UnitRecord& unit : run.units) {
    if (std::ranges::count(kResources, unit.kind) > 0 && (!run.slice || chip_in(unit.name))) {
      double& load = loads[role_of(unit)];
      load = std::max(load, unit.load);
    }
  }
  loads.erase("host");  // It has no limit to raise, and nor has a bare array's memory.
  if (run.peak_bandwidth == 0) {
    loads.erase("hbm");
  }
  std::map<std::string, Cycles> owned;
  for (const Verdict::Share& share : verdict.shares) {
    owned[share.unit] += share.cycles;
  }
  std::vector<std::string> idle;
  for (const auto& [role, load] : loads) {
    if (load < idle_load && owned[role] < run.cycles / 100) {
      idle.push_back(role);
    }
  }
  return idle;
}

}  // namespace

std::unique_ptr<Judge> make_judge(std::span<Unit* const> units, const SiteNamer& place) {
  for (Unit* unit : units) {
    if (unit->unit_kind() == "scheduler") {
      return gpu_judge(*unit, units);
    }
    if (unit->unit_kind() == "player") {
      return trace_judge(*unit);
    }
  }
  return command_judge(units, place);
}

Verdict settled(const Verdict& draft, const RunRecord& run, double idle_load) {
  std::map<std::pair<std::string, std::string>, Cycles> shares;
  for (const Verdict::Share& share : draft.shares) {
    shares[{share.unit, share.cause}] += share.cycles;
  }
  std::map<std::string, Cycles> origins;
  for (const Verdict::Origin& origin : draft.chain) {
    origins[draft.chain.size() > kLongestChain ? without_scope_numbers(origin.name) : origin.name] += origin.cycles;
  }
  Verdict verdict;
  for (const auto& [owner, cycles] : shares) {
    if (cycles > Cycles{}) {
      verdict.shares.push_back({owner.first, owner.second, cycles});
    }
  }
  for (const auto& [name, cycles] : origins) {
    if (cycles > Cycles{}) {
      verdict.chain.push_back({name, cycles});
    }
  }
  std::ranges::sort(verdict.shares, [](const auto& a, const auto& b) {
    return std::tie(b.cycles, a.unit, a.cause) < std::tie(a.cycles, b.unit, b.cause);
  });
  std::ranges::sort(verdict.chain, [](const auto& a, const auto& b) {
    return std::tie(b.cycles, a.name) < std::tie(a.cycles, b.name);
  });
  verdict.chain.resize(std::min(verdict.chain.size(), kLongestChain));
  verdict.idle = idle_roles(verdict, run, idle_load);
  return verdict;
}

}  // namespace systole
