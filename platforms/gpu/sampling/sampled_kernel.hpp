#pragma once

#include <span>
#include <systole/common/unit.hpp>
#include <systole/gpu/gpu_config.hpp>
#include <systole/gpu/sampling/extrapolation.hpp>
#include <systole/gpu/stream_command.hpp>
#include <vector>

namespace systole::sampling {

/// A kernel of which only a sample runs. It gathers what the blocks did, and makes up for the rest in its outcome and
/// in the units' records.
class SampledKernel {
 public:
  SampledKernel(Sample sample, const GpuConfig& config, std::span<Unit* const> units);

  const Sample& sample() const { return sample_; }

  /// From now on the units work for this kernel alone.
  void start_counting(Cycles now);
  void record(const sm::Block& block, Cycles end);

  /// Once the sample has ended. Returns the cycles that the rest would take, for which the units must stay idle. The
  /// records of the units before `first_unit` stay as they are.
  Cycles complete(Cycles now, KernelProfile& profile, CommandOutcome& outcome, std::size_t first_unit = 0) const;

 private:
  Sample sample_;
  const GpuConfig& config_;
  std::span<Unit* const> units_;
  std::vector<BlockHistory> histories_;
  Cycles counted_from_;
  std::vector<UnitRecord> before_;
};

}  // namespace systole::sampling
