#pragma once

#include <map>
#include <span>
#include <systole/common/unit.hpp>
#include <systole/gpu/stream_command.hpp>
#include <vector>

namespace systole::sampling {

/// What simulated kernels did, by their likeness, for later ones to take in place of running.
class LikeKernels {
 public:
  /// The units' records around one kernel.
  struct Record {
    CommandOutcome outcome{};
    std::vector<Unit*> units{};
    std::vector<UnitRecord> before{};
    std::vector<UnitRecord> after{};
    unsigned times = 0;  ///< That its like was simulated.

    /// The units must have been idle for as long as it took.
    void repeat() const;
  };

  /// `budget` is GpuConfig::sampling_budget.
  explicit LikeKernels(std::uint64_t budget) : budget_(budget) {}

  static std::vector<UnitRecord> records_of(std::span<Unit* const> units, Cycles now);

  /// Null if the kernel is to be simulated.
  const Record* stand_in_for(const StreamCommand& command);

  void keep(std::size_t likeness, const CommandOutcome& outcome, std::span<Unit* const> units,
            std::span<const UnitRecord> before);

 private:
  std::uint64_t budget_;
  std::map<std::size_t, Record> records_;
  bool reusing_ = false;
};

}  // namespace systole::sampling
