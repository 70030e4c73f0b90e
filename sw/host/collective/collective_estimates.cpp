#include <algorithm>
#include <array>
#include <cmath>
#include <systole/host/collective/collective_estimates.hpp>
#include <systole/host/estimates.hpp>
#include <utility>

namespace systole {
namespace {

// The scalar core's instructions.
constexpr double kGatherStepIssue = 520;
constexpr double kAddStepIssue = 740;
constexpr double kPhaseIssue = 300;
constexpr double kDirectMessageIssue = 250;

/// From a short message's arrival until its sum may leave.
constexpr double kAdditionLatency = 60;

/// Of the larger of one member's input and output.
double collective_bytes(std::span<const MemberAxis> axes, const hal::CollectiveArguments& plan) {
  double bytes = real(plan.bytes);
  for (const MemberAxis& axis : axes) {
    bytes *= plan.kind == hal::CollectiveKind::kAllReduce ? 1 : axis.size;
  }
  return bytes;
}

}  // namespace

LinkEstimates::LinkEstimates(const TpuConfig& tpu)
    : bytes_per_cycle_(tpu.ici.link.bandwidth.real() / tpu.core.clock.real() * tpu.ici.link.payload.real() /
                       (tpu.ici.link.payload + tpu.ici.link.overhead).real()),
      startup_(tpu.ici.startup.real()),
      hop_(tpu.ici.link.latency.real()),
      copy_latency_(Estimates(tpu, 1).copy_latency()) {}

double LinkEstimates::rings(std::span<const MemberAxis> axes, const hal::CollectiveArguments& plan, bool adding) const {
  std::array<double, hal::kAxes> blocks{};
  for (std::size_t share = 0; share < axes.size(); ++share) {
    blocks.at(share) = collective_bytes(axes, plan) * plan.shares[share] / hal::CollectiveArguments::kWholeShare;
  }
  double total = 0;
  for (std::size_t level = 0; level < axes.size(); ++level) {
    double slowest = 0;
    double issue = 0;
    double lead = kPhaseIssue;
    for (std::size_t share = 0; share < axes.size(); ++share) {
      const MemberAxis& axis = axes[(share + level) % axes.size()];
      const double one_way = (blocks.at(share) /= axis.size) / 2;
      const double pieces = one_way > real(plan.split_above) ? 2 : 1;
      // An addition waits for both neighbours. The last block to be gathered has taken every step but a shortest.
      const double hops = adding ? axis.longest : (axis.hops * axis.size - 1) / (axis.size - 1);
      const double sending = transfer(one_way) * axis.load;
      const double step = std::max(sending, latency(hops) + (adding ? kAdditionLatency : 0) + sending / pieces);
      const double steps = one_way > 0 ? axis.size - 1 : 0;
      slowest = std::max(slowest, steps * step);
      lead += steps > 0 ? kGatherStepIssue : 0;
      issue += steps * pieces * (adding ? kAddStepIssue : kGatherStepIssue);
    }
    total += std::max(lead + slowest, issue + hop_) + (adding ? 2 * copy_latency_ : 0);
  }
  return total;
}

double LinkEstimates::share_among_rings(std::span<const MemberAxis> axes, hal::CollectiveArguments& plan) const {
  constexpr unsigned kWhole = hal::CollectiveArguments::kWholeShare;
  hal::CollectiveArguments trial = plan;
  std::pair<double, std::uint8_t> best{INFINITY, 0};
  for (unsigned second = 0; second <= (axes.size() > 1 ? kWhole : 0); ++second) {
    for (unsigned third = 0; third <= (axes.size() > 2 ? kWhole - second : 0); ++third) {
      trial.shares[0] = static_cast<std::uint8_t>(kWhole - second - third);
      trial.shares[1] = static_cast<std::uint8_t>(second);
      trial.shares[2] = static_cast<std::uint8_t>(third);
      const double cycles = (hal::reduces(plan.kind) ? rings(axes, trial, true) : 0) +
                            (plan.kind != hal::CollectiveKind::kReduceScatter ? rings(axes, trial, false) : 0);
      // Of equal estimates, the most even shares are the fastest.
      const std::pair rank(std::round(cycles), std::ranges::max(trial.shares));
      if (rank < best) {
        best = rank;
        plan = trial;
      }
    }
  }
  double greeting = 0;
  for (const MemberAxis& axis : axes) {
    greeting = std::max(greeting, latency(axis.longest));
  }
  return greeting + best.first;
}

double LinkEstimates::direct(std::span<const MemberAxis> axes, const hal::CollectiveArguments& plan) const {
  const double rounds = real(ceil_div(ceil_div(plan.bytes, plan.cores), plan.room));
  double message = collective_bytes(axes, plan);
  double greeting = 0;
  double total = 0;
  for (const MemberAxis& axis : axes) {
    message /= plan.kind == hal::CollectiveKind::kAllReduce ? 1 : axis.size;
    // Across the middle of a line, each member of one half sends to each of the other.
    const double crossing = std::floor(axis.size / 2.0) * std::ceil(axis.size / 2.0) * axis.load / 2;
    const double issue = (axis.size - 1) * kDirectMessageIssue * (hal::reduces(plan.kind) ? 2 : 1);
    total += rounds * (latency(axis.farthest) + issue) + transfer(message * crossing);
    greeting = std::max(greeting, latency(axis.farthest));
  }
  return total + rounds * (greeting + (hal::reduces(plan.kind) ? copy_latency_ : 0));
}

}  // namespace systole
