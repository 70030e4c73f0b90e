#pragma once

#include <span>
#include <systole/hal/kernels/collective_arguments.hpp>
#include <systole/host/collective/member_grid.hpp>
#include <systole/tpu/tpu_config.hpp>

// What planners go by when they choose a collective's kernel. These are rough, in cycles, and never reported.
namespace systole {

class LinkEstimates {
 public:
  explicit LinkEstimates(const TpuConfig& tpu);

  double transfer(double bytes) const { return bytes / bytes_per_cycle_; }

  /// From a command's being free to start until a short message has arrived.
  double latency(double hops) const { return startup_ + hops * hop_; }

  /// The bytes that a link carries in that time.
  double bytes_in_flight() const { return latency(1) * bytes_per_cycle_; }

  /// Gives `plan` the shares that make its rings fastest, and returns their time.
  double share_among_rings(std::span<const MemberAxis> axes, hal::CollectiveArguments& plan) const;

  double direct(std::span<const MemberAxis> axes, const hal::CollectiveArguments& plan) const;

 private:
  double rings(std::span<const MemberAxis> axes, const hal::CollectiveArguments& plan, bool adding) const;

  double bytes_per_cycle_;
  double startup_;
  double hop_;
  double copy_latency_;
};

}  // namespace systole
