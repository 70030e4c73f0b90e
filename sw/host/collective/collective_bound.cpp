#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <systole/common/text.hpp>
#include <systole/host/collective/collective_bound.hpp>
#include <systole/host/estimates.hpp>

namespace systole {
namespace {

bool stays_put(const Collective& collective) {
  return collective.kind == CollectiveKind::kPermute &&
         std::ranges::all_of(collective.pairs, [](const auto& pair) { return pair.first == pair.second; });
}

/// Keeps the greatest of the bounds that it is given.
class TightestBound {
 public:
  TightestBound(const Collective& collective, unsigned ranks)
      : size_(real(hal::size_of(collective.type))),
        bytes_(real(collective.elements) * size_),
        members_(stays_put(collective) ? 1 : real(collective.group_size(ranks))),
        most_received_(collective.kind == CollectiveKind::kAllToAll ? real(collective.output_elements(ranks)) * size_
                                                                    : bytes_) {}

  double members() const { return members_; }

  /// `share` of the collective's bytes, which `factor` words, goes at `rate` bytes a second.
  void add(std::string_view factor, double share, double rate) { add(factor, share, bytes_, rate); }

  /// What the busiest member must take in, or give out, at this rate.
  void add_one_member(CollectiveKind kind, double rate) {
    if (kind == CollectiveKind::kAllReduce || kind == CollectiveKind::kPermute) {
      add("", 1, rate);
    } else {
      add("(n-1)/n x ", (members_ - 1) / members_, most_received_, rate);
    }
  }

  std::optional<Job::LowerBound> result() const { return members_ > 1 ? bound_ : std::nullopt; }

 private:
  void add(std::string_view factor, double share, double bytes, double rate) {
    if (rate <= 0) {
      return;
    }
    const Picoseconds time{static_cast<std::uint64_t>(share * bytes / rate * real(kPicosecondsPerSecond))};
    if (!bound_ || time > bound_->time) {
      bound_ = {time, fmt::format("{}{} / {:.4g} GB/s", factor, approximate_size(bytes), rate / 1e9)};
    }
  }

  double size_;
  double bytes_;
  double members_;
  double most_received_;
  std::optional<Job::LowerBound> bound_;
};

/// Between two chips of a torus, on average. All its chips are alike, so it searches from one.
double mean_hops_on_torus(const hal::Torus& shape) {
  std::vector<unsigned> hops(shape.count());
  std::vector<std::uint32_t> found{0};
  double total = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    for (unsigned port = 0; port < hal::kPorts; ++port) {
      const std::uint32_t next = shape.neighbour(found[i], port);
      if (next != hal::Torus::kNobody && next != 0 && hops[next] == 0) {
        total += hops[next] = hops[found[i]] + 1;
        found.push_back(next);
      }
    }
  }
  return total / shape.count();
}

bool differs_along(const hal::Torus& shape, const Collective::Group& group, unsigned axis) {
  return std::ranges::any_of(group, [&](std::uint32_t rank) {
    return shape.coordinates(rank).at[axis] != shape.coordinates(group[0]).at[axis];
  });
}

}  // namespace

std::optional<Job::LowerBound> collective_bound(const TpuConfig& tpu, const Slice& slice,
                                                const Collective& collective) {
  const hal::Torus& shape = slice.shape;
  const double link = tpu.ici.link.bandwidth.real();
  const Collective::Group group = collective.groups_among(slice.chips())[0];
  const bool is_even_exchange = collective.kind == CollectiveKind::kAllToAll && collective.first_piece == 0 &&
                                (slice.placement.empty() || group.size() == slice.chips());
  TightestBound bound(collective, slice.chips());
  // The overloaded member of a skewed exchange is in a corner, unless it has been placed elsewhere.
  const bool may_be_inside = collective.first_piece != 0 && !slice.placement.empty();
  double fewest_links = 0;
  double mean_links = 0;
  for (unsigned axis = 0; axis < hal::kAxes; ++axis) {
    const double size = shape.size[axis];
    if (size == 1 || (slice.placement.empty() && !differs_along(shape, group, axis))) {
      continue;
    }
    fewest_links += shape.wraps[axis] || (may_be_inside && size > 2) ? 2 : 1;
    mean_links += shape.wraps[axis] ? 2 : 2 * (size - 1) / size;
    if (is_even_exchange && !shape.twisted) {
      const double crossing = std::floor(size / 2) * std::ceil(size / 2) / size;
      bound.add(fmt::format("bisection: {:.4g} x ", crossing), crossing, link * (shape.wraps[axis] ? 2 : 1));
    }
  }
  if (collective.kind == CollectiveKind::kAllReduce) {
    bound.add("2(n-1)/n x ", 2 * (bound.members() - 1) / bound.members(), mean_links * link);
  }
  if (is_even_exchange && shape.twisted && group.size() == slice.chips()) {
    const double hops = mean_hops_on_torus(shape);
    bound.add(fmt::format("{:.3g} hops x ", hops), hops, mean_links * link);
  }
  bound.add_one_member(collective.kind, fewest_links * link);
  return bound.result();
}

std::optional<Job::LowerBound> collective_bound(const ClusterConfig& cluster, const Collective& collective) {
  TightestBound bound(collective, cluster.gpus());
  const double gpus = cluster.gpus();
  const double domains = real(ceil_div(cluster.gpus(), cluster.domain));
  const double infiniband = domains > 1 ? cluster.infiniband.bandwidth.real() : 0;
  const double each = cluster.nvlink.bandwidth.real() + infiniband;
  if (collective.kind == CollectiveKind::kAllReduce && !cluster.switch_reduces) {
    bound.add("2(n-1)/n x ", 2 * (gpus - 1) / gpus, each);
  }
  bound.add_one_member(collective.kind, each);

  const double outside = 1 - cluster.domain / gpus;
  if (collective.kind == CollectiveKind::kAllReduce) {
    bound.add("InfiniBand: 2(d-1)/d x ", 2 * (domains - 1) / domains, cluster.domain * infiniband);
  } else if (collective.kind != CollectiveKind::kPermute && collective.first_piece == 0) {
    bound.add(fmt::format("InfiniBand: {:.3g} x ", outside), outside,
              infiniband * (collective.kind == CollectiveKind::kAllToAll ? 1 : cluster.domain));
  }
  return bound.result();
}

}  // namespace systole
