#pragma once

#include <functional>
#include <map>
#include <span>
#include <systole/common/unit.hpp>
#include <systole/gpu/stream_command.hpp>
#include <vector>

namespace systole::sampling {

/// What simulated kernels did, by their likeness, for later ones to take in place of running. The GPUs of a cluster
/// may share one, but not for collectives.
class LikeKernels {
 public:
  /// Of a GPU's units from number `first_unit` on, around one kernel.
  struct Record {
    CommandOutcome outcome{};
    std::size_t first_unit = 0;
    std::vector<UnitRecord> before{};
    std::vector<UnitRecord> after{};

    /// The units must have been idle for as long as it took.
    void repeat(std::span<Unit* const> units) const;
  };

  using Taker = std::function<void(const Record&)>;

  /// `budget` is GpuConfig::sampling_budget.
  explicit LikeKernels(std::uint64_t budget) : budget_(budget) {}

  static std::vector<UnitRecord> records_of(std::span<Unit* const> units, Cycles now);

  /// If the kernel need not run, `take` gets a record: now, or when its like ends on another GPU. Otherwise the caller
  /// must keep one.
  bool stands_in_for(const StreamCommand& command, Taker take);
  void keep(std::size_t likeness, Record record);

 private:
  struct Kind {
    unsigned started = 0;
    std::optional<Record> record{};
    std::vector<Taker> waiting{};
  };

  bool is_worth_reusing(const Kind& kind, const StreamCommand& command);

  std::uint64_t budget_;
  std::map<std::size_t, Kind> kinds_;
  std::uint64_t repeated_work_ = 0;  ///< About how many warp instructions the kernels had that were like earlier ones.
};

}  // namespace systole::sampling
