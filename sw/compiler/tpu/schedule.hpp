#pragma once

#include <set>
#include <span>
#include <systole/compiler/tpu/hazards.hpp>
#include <systole/compiler/tpu/stream_writer.hpp>
#include <systole/tpu/tpu_config.hpp>
#include <vector>

namespace systole::compiler::tpu {

/// Takes commands in an order in which they could run one at a time, and gives each the waits that let them overlap.
///
/// A queue keeps its commands in the order given. Across queues they are issued in the order in which they should
/// start, so that a full queue seldom keeps the scalar core from feeding another: that is what fetches the next step's
/// weights early. A command waits only for commands issued before it, so no queue is too shallow.
class Schedule {
 public:
  static constexpr unsigned kMostEngines = 3;

  /// Throws InputError if a core has too few semaphores, with `spare` of them kept for collectives.
  Schedule(const TpuConfig& tpu, unsigned cores, Bytes page, unsigned spare);

  // Lanes.
  std::uint32_t dma(unsigned core, unsigned engine) const { return first_lane(core) + std::min(engine, engines_ - 1); }
  std::uint32_t mxu(unsigned core, unsigned index) const { return first_lane(core) + engines_ + index; }
  std::uint32_t vpu(unsigned core) const { return mxu(core, mxus_); }

  /// `cells` are what the scalar core reads in order to issue it. `cycles` is an estimate.
  void add(std::uint32_t lane, Order order, double cycles, std::span<const Touch> touches,
           std::span<const Touch> cells = {});

  /// On core 0, with its arguments in the data memory. It goes on beside later commands, until one needs it.
  void add_collective(std::uint32_t step, Address arguments, double cycles, std::span<const Touch> touches);

  /// Writes out the commands so far, and has each core wait for its own. With `meet`, also for those of the others.
  void drain(bool meet);

  StreamWriter& stream(unsigned core) { return streams_[core]; }
  unsigned page_engine() const { return engines_ - 1; }
  unsigned page_semaphore() const { return lanes_per_core_ - 2; }

 private:
  enum class Role : std::uint8_t {
    kUnit,
    kRelay,      ///< Tells another core that commands have finished, on a semaphore there.
    kCollective  ///< The scalar core itself starts and finishes each.
  };

  struct Lane {
    Role role = Role::kUnit;
    unsigned core = 0;
    unsigned listener = 0;  ///< The core that has its semaphore.
    Address unit = 0;
    unsigned semaphore = 0;
    double latency = 0;
    double free = 0;
    std::uint32_t count = 0;
    std::optional<std::uint32_t> last{};
  };

  struct Entry {
    std::uint32_t lane = 0;
    Order order{};
    Stamps needs{};
    Stamps scalar_needs{};
    std::uint32_t count = 0;  ///< What its lane's semaphore reaches when it finishes.
    double start = 0;
    double end = 0;
  };

  std::uint32_t first_lane(unsigned core) const { return core * lanes_per_core_; }
  std::uint32_t collectives() const { return lanes_per_core_ - 1; }
  std::uint32_t relay(unsigned from, unsigned to) const { return vpu(from) + 1 + to; }

  Stamps needs_of(unsigned core, std::span<const Touch> touches);
  Stamp relay_of(unsigned from, unsigned to, const Stamps& needs);
  Stamp append(Entry entry, double cycles);
  void record(Stamp stamp, std::span<const Touch> touches);
  void issue(Entry& entry);
  void finish_collective();
  bool needs_collective(const Entry& entry) const;
  std::vector<hal::SemaphoreCount> news_for(std::vector<std::uint32_t>& seen, const Stamps& needs, unsigned core) const;

  unsigned engines_;
  unsigned mxus_;
  unsigned cores_;
  unsigned lanes_per_core_;
  std::vector<Lane> lanes_;
  std::vector<Entry> entries_;
  std::uint64_t commands_ = 0;
  Hazards hazards_;
  std::set<std::uint32_t> opened_;           ///< The steps that have had a command issued.
  std::optional<std::uint32_t> unfinished_;  ///< The collective under way.
  std::vector<StreamWriter> streams_;

  /// By listener and lane: the latest command that a relay has told of, and that relay.
  std::map<std::pair<unsigned, std::uint32_t>, std::pair<std::uint32_t, Stamp>> relayed_;

  /// For each lane and then each scalar core, the count that it has already awaited of each semaphore.
  std::vector<std::vector<std::uint32_t>> seen_;
};

}  // namespace systole::compiler::tpu
