#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <systole/hal/kernels/gpu_collective.hpp>
#include <systole/host/estimates.hpp>
#include <systole/host/gpu/collective_choice.hpp>

namespace systole {
namespace {

/// Estimates a phase from the links that its first group's ring takes.
class PhaseEstimates {
 public:
  PhaseEstimates(const GpuConfig& gpu, const CollectivePhase& phase)
      : gpu_(gpu), phase_(phase), l2_(gpu.l2.latency.real() + gpu.sm.l1_latency.real()) {
    const std::vector<unsigned>& ranks = phase.groups.front();
    const ClusterConfig& cluster = gpu.cluster;
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      const bool near = cluster.domain_of(ranks[i]) == cluster.domain_of(ranks[(i + 1) % ranks.size()]);
      const GpuLinks& links = near ? cluster.nvlink : cluster.infiniband;
      const double packet = std::min(links.packet.real(), double{hal::gpu_collective::kStride});
      latency_ += links.latency.real() / real(ranks.size());
      per_byte_ =
          std::max(per_byte_, (1 + links.overhead.real() / packet) * gpu.sm.clock.real() / links.bandwidth.real());
    }
  }

  double low_latency() const {
    const CollectiveLayout layout = layout_of(gpu_, phase_, GpuCollective::Kernel::kRingLowLatency);
    const double passes = real(ceil_div(layout.chunk, hal::gpu_collective::kStride));
    const double hop = latency_ + l2_ * (1 + passes * (phase_.reduces ? 2 : 1));
    return real(phase_.hops()) * overlapped(real(layout.rounds) * hop, 2 * sending());
  }

  double bulk() const {
    const CollectiveLayout layout = layout_of(gpu_, phase_, GpuCollective::Kernel::kRingBulk);
    const double hop = 5 * latency_ + 5 * l2_;
    return setup() + latency_ + real(phase_.hops()) * overlapped(real(layout.rounds) * hop, sending());
  }

  /// Every piece crosses a GPU's link to be summed, and every piece to be handed out; requests to read go the other
  /// way.
  double in_switch() const {
    const CollectiveLayout layout = layout_of(gpu_, phase_, GpuCollective::Kernel::kInSwitch);
    const bool both = phase_.reduces && phase_.gathers;
    const GpuLinks& links = gpu_.cluster.nvlink;
    const double requests = both ? links.overhead.real() / (links.packet + links.overhead).real() : 0;
    const double pieces = phase_.members() * (1 + requests) + (both ? 1 : 0);
    const double round = (both ? 7 : 5) * latency_ + 6 * l2_;
    return setup() + latency_ + (both ? 10 : 7) * l2_ + overlapped(real(layout.rounds) * round, pieces * sending());
  }

 private:
  double setup() const { return gpu_.launch.bulk_setup.real(); }

  /// Of one member's part, over the slowest link.
  double sending() const { return phase_.piece.real() * real(phase_.segments) * per_byte_; }

  /// Channels that wait leave the link to others, but not perfectly.
  static double overlapped(double waiting, double busy) { return std::hypot(waiting, busy); }

  const GpuConfig& gpu_;
  const CollectivePhase& phase_;
  double l2_;
  double latency_ = 0;
  double per_byte_ = 0;
};

}  // namespace

std::string switch_obstacle(const GpuConfig& gpu, const GpuCollective& collective, const CollectivePhase& phase) {
  const ClusterConfig& cluster = gpu.cluster;
  if (!cluster.switch_reduces || gpu.sm.architecture < 90) {
    return "it needs sm_90 and a switch that reduces (nvlink.switch_reduces), as the h100 has";
  }
  if (phase.reduces && (collective.operation != GpuCollective::Operation::kSum || collective.type > DataType::kF16)) {
    return "it can only sum f32, bf16 or f16";
  }
  for (const std::vector<unsigned>& group : phase.groups) {
    const unsigned domain = cluster.domain_of(group.front());
    const bool whole = group.size() == std::min(cluster.domain, cluster.gpus() - domain * cluster.domain);
    if (!whole || !std::ranges::all_of(group, [&](unsigned rank) { return cluster.domain_of(rank) == domain; })) {
      return fmt::format(
          "a switch serves all the GPUs of one NVLink domain, of up to {} (nvlink.domain), and no others",
          cluster.domain);
    }
  }
  return {};
}

CollectiveChoice fastest_for(const GpuConfig& gpu, const GpuCollective& collective, const CollectivePhase& phase) {
  using enum GpuCollective::Kernel;
  if (phase.members() == 1) {
    return {kRingBulk, 0};
  }
  const PhaseEstimates estimates(gpu, phase);
  std::vector<CollectiveChoice> choices{{kRingLowLatency, estimates.low_latency()}, {kRingBulk, estimates.bulk()}};
  if (switch_obstacle(gpu, collective, phase).empty()) {
    choices.push_back({kInSwitch, estimates.in_switch()});
  }
  return std::ranges::min(choices, {}, &CollectiveChoice::cycles);
}

}  // namespace systole
