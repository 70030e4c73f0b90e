#pragma once

#include <map>
#include <systole/compiler/tpu/step_context.hpp>
#include <systole/host/collective/tpu_collective.hpp>
#include <systole/host/job.hpp>

namespace systole::compiler::tpu {

/// A plan's collectives. They run one at a time, on each chip's first core, and share their VMEM and scratch.
class Collectives {
 public:
  /// Room for arguments in the scalar core's data memory.
  struct Slots {
    Address base = 0;
    std::uint64_t count = 0;
  };

  Collectives(const Plan& plan, const TpuConfig& tpu, const Slice& slice);

  bool empty() const { return planned_.empty(); }
  std::uint64_t vmem() const { return hal::map::vmem_aligned(vmem_.count()); }
  unsigned semaphores() const { return empty() ? 0 : channels_.semaphores(); }

  /// For the scratch, and for each rank's arguments.
  void add_buffers(Job& job);

  /// Once the job's buffers have addresses.
  std::string emit(const StepContext& context, Schedule& schedule, std::uint32_t step, const Slots& slots,
                   Job& job) const;

 private:
  struct Planned {
    TpuCollective collective;
    unsigned channel;
    std::uint64_t number;
  };

  unsigned chips_;
  std::map<std::uint32_t, Planned> planned_;  ///< By step.
  CollectiveChannels channels_;
  Bytes vmem_;
  Bytes scratch_;
  std::size_t first_buffer_ = 0;
};

}  // namespace systole::compiler::tpu
