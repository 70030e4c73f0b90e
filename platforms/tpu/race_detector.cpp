#include <algorithm>
#include <systole/common/command_unit.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/scalar/scalar_core.hpp>
#include <systole/sync/ordering.hpp>
#include <systole/sync/semaphore_block.hpp>
#include <systole/tpu/race_detector.hpp>

namespace systole {
namespace {

template <class T>
std::vector<T*> beside(const Unit& unit, std::span<Unit* const> units) {
  std::vector<T*> found;
  for (Unit* other : units) {
    if (auto* typed = dynamic_cast<T*>(other);
        typed != nullptr && other->get_parent_object() == unit.get_parent_object()) {
      found.push_back(typed);
    }
  }
  return found;
}

}  // namespace

class RaceDetector::Core : private CommandObserver, private SemaphoreObserver {
 public:
  Core(RaceDetector& detector, ScalarCore& scalar, const std::vector<CommandUnit*>& units,
       const std::vector<SemaphoreBlock*>& blocks)
      : detector_(detector), ordering_(units.size()) {
    agents_.push_back({scalar.name()});
    for (CommandUnit* unit : units) {
      agents_.push_back({unit->name()});
      unit->observe(*this);
    }
    for (SemaphoreBlock* block : blocks) {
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
    std::string_view name;
    AccessLog inside{};   ///< The core's own memories.
    AccessLog outside{};  ///< Those that the chip's cores share.
  };

  std::size_t index_of(std::string_view unit) const {
    return static_cast<std::size_t>(std::ranges::find(agents_, unit, &Agent::name) - agents_.begin());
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
  }

  void on_finished(std::string_view unit, const Command& /*command*/, Cycles /*at*/) override {
    ordering_.finished(index_of(unit));
  }

  void on_polled(std::string_view unit) override { ordering_.cpu_polled(index_of(unit)); }
  void on_register_signal(hal::SemaphoreCount amount) override { ordering_.cpu_signalled(amount); }
  void on_register_wait(hal::SemaphoreCount goal) override { ordering_.cpu_waited_for(goal); }

  void check(std::size_t agent, const MemoryAccess& access) {
    const bool shared = access.range.base >= hal::map::kHbm;
    const auto log = shared ? &Agent::outside : &Agent::inside;
    for (const auto& core : detector_.cores_) {
      const bool here = core.get() == this;
      for (std::size_t other = 0; other < core->agents_.size() && (here || shared); ++other) {
        const std::uint64_t first = here ? ordering_.known_to(agent).of(other) : 0;
        const Agent& rival = core->agents_[other];
        const MemoryAccess* earlier = here && other == agent ? nullptr : (rival.*log).conflict(access, first);
        if (earlier != nullptr && !std::exchange(detector_.reported_, true)) {
          detector_.report_({{std::string(rival.name), *earlier},
                             {std::string(agents_[agent].name), access},
                             *shared_address(earlier->range, access.range)});
        }
      }
    }
    (agents_[agent].*log).add(access);
  }

  RaceDetector& detector_;
  Ordering ordering_;
  std::vector<Agent> agents_;
};

RaceDetector::RaceDetector(std::span<Unit* const> units, std::function<void(const Race&)> report)
    : report_(std::move(report)) {
  for (Unit* unit : units) {
    if (auto* scalar = dynamic_cast<ScalarCore*>(unit)) {
      cores_.push_back(std::make_unique<Core>(*this, *scalar, beside<CommandUnit>(*unit, units),
                                              beside<SemaphoreBlock>(*unit, units)));
    }
  }
}

RaceDetector::~RaceDetector() = default;

}  // namespace systole
