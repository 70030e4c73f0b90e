#include <algorithm>
#include <deque>
#include <map>
#include <systole/common/command_unit.hpp>
#include <systole/common/memory.hpp>
#include <systole/verdict/followers.hpp>
#include <systole/verdict/judge.hpp>
#include <unordered_map>

namespace systole {
namespace {

/// Whatever is off the chain has slack. Near its limit, though, a unit is about to come onto it.
constexpr double kIdleCommandLoad = 0.5;

class CommandJudge : public Judge {
 public:
  CommandJudge(std::span<Unit* const> units, SiteNamer place) : place_(std::move(place)) {
    for (Unit* unit : units) {
      add_server(*unit);
    }
    for (Unit* unit : units) {
      auto* commanded = dynamic_cast<CommandUnit*>(unit);
      if (unit->unit_kind() == "scalar") {
        probe_named(*unit, "state")->listen(core_of(*unit), 0);
      } else if (unit->unit_kind() == "mxu" || unit->unit_kind() == "vpu") {
        computers_.emplace_back(books_, core_of(*unit), *commanded);
      } else if (commanded != nullptr) {
        movers_.try_emplace(unit, books_, core_of(*unit), *commanded);
      }
    }
  }

  void on_landed(const Unit& queue, std::uint64_t command, const Unit& peer, Cycles latency, Cycles at) override {
    movers_.at(&queue).on_landed(command, core_of(peer), latency, at);
  }

  void complete(RunRecord& run) override {
    // Posted writes outlast the last command.
    const auto slowest = std::ranges::max_element(servers_, {}, [](const auto& entry) { return entry.second.done(); });
    const verdict::SharedChain chain =
        verdict::Ledger::Extension(books_.ledger, *books_.latest, run.cycles)
            .give_rest(slowest == servers_.end() ? books_.host : slowest->second.role(), verdict::Cause::kBandwidth);
    run.verdict = settled(books_.ledger.draft(*chain, place_), run, kIdleCommandLoad);
  }

 private:
  /// A chip's links to others count as one server, which serves while any of them does.
  void add_server(Unit& unit) {
    const auto* memory = dynamic_cast<const Memory*>(&unit);
    if (memory == nullptr && unit.unit_kind() != "link") {
      return;
    }
    const std::string role = role_of(unit);
    const std::string name =
        memory != nullptr || role == "pcie" ? unit.name() : std::string(chip_of(unit.name())) + ".links";
    const auto server =
        servers_.try_emplace(name, books_.ledger.role(role), memory != nullptr ? memory->unloaded_latency() : Cycles{});
    probe_named(unit, "busy")->listen(server.first->second, 0);
  }

  verdict::Server* server_named(const std::string& name) {
    const auto found = servers_.find(name);
    return found == servers_.end() ? nullptr : &found->second;
  }

  verdict::CoreFollower& core_of(const Unit& unit) {
    const auto [entry, added] = cores_.try_emplace(unit.get_parent_object(), books_);
    verdict::CoreFollower& core = entry->second;
    if (added) {
      const std::string scope = unit.get_parent_object()->name();
      const std::string chip(chip_of(scope));
      const std::string number = scope == chip ? "0" : scope.substr(scope.find_last_not_of("0123456789") + 1);
      core.vmem = server_named(scope + ".vmem");
      core.hbm = server_named(chip + (servers_.contains(chip + ".hbm") ? ".hbm" : ".hbm" + number));
      core.cmem = server_named(chip + ".cmem");
      core.pcie = server_named(chip + ".pcie");
      core.links = server_named(chip + ".links");
    }
    return core;
  }

  SiteNamer place_;
  verdict::Books books_;
  std::map<std::string, verdict::Server> servers_;
  std::unordered_map<const sc_core::sc_object*, verdict::CoreFollower> cores_;
  std::deque<verdict::ComputeFollower> computers_;
  std::unordered_map<const Unit*, verdict::TransferFollower> movers_;
};

}  // namespace

std::unique_ptr<Judge> command_judge(std::span<Unit* const> units, const SiteNamer& place) {
  return std::make_unique<CommandJudge>(units, place);
}

}  // namespace systole
