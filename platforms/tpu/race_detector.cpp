#include <fmt/core.h>

#include <algorithm>
#include <systole/hal/memory_map.hpp>
#include <systole/network/send_queue.hpp>
#include <systole/scalar/scalar_core.hpp>
#include <systole/sync/ordering.hpp>
#include <systole/sync/semaphore_block.hpp>
#include <systole/tpu/race_detector.hpp>
#include <utility>

namespace systole {
namespace {

template <class T>
std::vector<T*> beside(const Unit& unit) {
  std::vector<T*> found;
  const sc_core::sc_object* parent = unit.get_parent_object();
  for (sc_core::sc_object* other :
       parent != nullptr ? parent->get_child_objects() : sc_core::sc_get_top_level_objects()) {
    if (auto* typed = dynamic_cast<T*>(other)) {
      found.push_back(typed);
    }
  }
  return found;
}

const sc_core::sc_object* chip_around(const Unit& unit) {
  const sc_core::sc_object* core = unit.get_parent_object();
  return core != nullptr ? core->get_parent_object() : nullptr;
}

}  // namespace

/// Its agents are its CPU and its units, and then one for each send queue, anywhere, whose commands land in it.
class RaceDetector::Core : private CommandObserver, private SemaphoreObserver, private RemoteObserver {
 public:
  Core(RaceDetector& detector, ScalarCore& scalar, const std::vector<CommandUnit*>& units, std::vector<Core*>& chip)
      : detector_(detector), number_(detector.cores_.size()), chip_(chip), ordering_(units.size()) {
    chip.push_back(this);
    agents_.push_back({&scalar});
    for (CommandUnit* unit : units) {
      auto* queue = dynamic_cast<SendQueue*>(unit);
      agents_.push_back({unit, queue != nullptr});
      unit->observe(*this);
      if (queue != nullptr) {
        queue->observe_landings(*this);
        detector.peers_[{queue->self().rank, queue->self().core}] = this;
      }
    }
    for (SemaphoreBlock* block : beside<SemaphoreBlock>(scalar)) {
      block->observe(*this);
    }
    scalar.on_access([this](const Hart::Access& access, Address pc) {
      if (access.address >= hal::map::kVmem) {
        check(Ordering::kCpu, {access.direction,
                               StridedRange::contiguous(access.address, access.size),
                               ordering_.step_of(Ordering::kCpu),
                               {},
                               pc});
      }
    });
  }

 private:
  struct Agent {
    const Unit* unit;
    bool sends = false;
    AccessLog inside{};                            ///< The core's own memories.
    AccessLog outside{};                           ///< Those that the chip's cores share.
    std::map<std::uint64_t, Knowledge> landing{};  ///< A send queue's commands that have finished, but not landed.
    std::vector<std::uint64_t> commands{};         ///< If it stands for a peer's queue: each step's id there.
  };

  std::size_t index_of(std::string_view unit) const {
    const auto name_of = [](const Agent& agent) { return std::string_view(agent.unit->name()); };
    return static_cast<std::size_t>(std::ranges::find(agents_, unit, name_of) - agents_.begin());
  }

  Core& core_of(hal::Peer peer) const { return *detector_.peers_.at({peer.rank, peer.core}); }

  std::size_t agent_for_landings(const Unit& queue) {
    const auto [entry, fresh] = landings_.try_emplace(&queue, agents_.size());
    if (fresh) {
      agents_.push_back({&queue});
      ordering_.add_peer();
    }
    return entry->second;
  }

  void on_submitted(std::string_view unit, const Command& command) override {
    ordering_.submitted(index_of(unit), command.sync);
  }

  void on_started(std::string_view unit, const Command& command) override {
    const std::size_t agent = index_of(unit);
    ordering_.started(agent);
    for (const StridedRange& range : command.reads) {
      check(agent, {Direction::kRead, range, ordering_.step_of(agent), command.site});
    }
    for (const StridedRange& range : command.writes) {
      check(agent, {Direction::kWrite, range, ordering_.step_of(agent), command.site});
    }
    if (agents_[agent].sends) {
      Core& peer = core_of(command.as<hal::RemoteCommand>().to);
      peer.expect(*agents_[agent].unit, command, ordering_.known_to(agent).moved(number_, peer.number_));
    }
  }

  /// A peer's command may write here from its start on.
  void expect(const Unit& queue, const Command& command, const Knowledge& known) {
    const std::size_t agent = agent_for_landings(queue);
    hal::Sync sync;
    std::ranges::copy(command.as<hal::RemoteCommand>().arrival, sync.signal);
    ordering_.peer_started(agent, sync, known);
    agents_[agent].commands.push_back(command.id);
    if (const auto range = SendQueue::destination_of(command)) {
      check(agent, {Direction::kWrite, *range, ordering_.step_of(agent), command.site});
    }
  }

  void on_finished(std::string_view unit, const Command& command, Cycles /*at*/) override {
    const std::size_t agent = index_of(unit);
    ordering_.finished(agent);
    if (agents_[agent].sends) {
      agents_[agent].landing.emplace(command.id, ordering_.known_after(agent));
    }
  }

  void on_landed(const SendQueue& queue, std::uint64_t command, hal::Peer to, Cycles /*at*/) override {
    const auto known = agents_[index_of(queue.name())].landing.extract(command);
    Core& peer = core_of(to);
    peer.ordering_.peer_landed(peer.landings_.at(&queue), known.mapped().moved(number_, peer.number_));
  }

  void on_polled(std::string_view unit) override { ordering_.cpu_polled(index_of(unit)); }
  void on_register_signal(hal::SemaphoreCount amount) override { ordering_.cpu_signalled(amount); }
  void on_register_wait(hal::SemaphoreCount goal) override { ordering_.cpu_waited_for(goal); }

  Race::Side side_of(const Agent& agent, MemoryAccess access) const {
    if (agent.commands.empty()) {
      return {agent.unit->name(), access};
    }
    access.step = agent.commands[access.step];
    return {fmt::format("{} (to {})", agent.unit->name(), agents_.front().unit->get_parent_object()->name()), access};
  }

  void check(std::size_t agent, const MemoryAccess& access) {
    const bool shared = access.range.base >= hal::map::kHbm;
    const auto log = shared ? &Agent::outside : &Agent::inside;
    const Knowledge& known = ordering_.known_to(agent);
    for (const Core* core : chip_) {
      for (std::size_t other = 0; other < core->agents_.size() && (core == this || shared); ++other) {
        const std::uint64_t first = core == this ? known.of(other) : known.of(core->number_, other);
        const Agent& rival = core->agents_[other];
        const MemoryAccess* earlier =
            rival.unit == agents_[agent].unit ? nullptr : (rival.*log).conflict(access, first);
        if (earlier != nullptr && !std::exchange(detector_.reported_, true)) {
          detector_.report_({core->side_of(rival, *earlier), side_of(agents_[agent], access),
                             *shared_address(earlier->range, access.range)});
        }
      }
    }
    (agents_[agent].*log).add(access);
  }

  RaceDetector& detector_;
  std::size_t number_;
  const std::vector<Core*>& chip_;
  Ordering ordering_;
  std::vector<Agent> agents_;
  std::map<const Unit*, std::size_t> landings_;
};

RaceDetector::RaceDetector(std::span<Unit* const> units, std::function<void(const Race&)> report)
    : report_(std::move(report)) {
  for (Unit* unit : units) {
    if (auto* scalar = dynamic_cast<ScalarCore*>(unit)) {
      cores_.push_back(std::make_unique<Core>(*this, *scalar, beside<CommandUnit>(*unit), chips_[chip_around(*unit)]));
    }
  }
}

RaceDetector::~RaceDetector() = default;

}  // namespace systole
