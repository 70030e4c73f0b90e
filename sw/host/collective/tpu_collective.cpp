#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/host/collective/collective_estimates.hpp>
#include <systole/host/collective/tpu_collective.hpp>
#include <systole/host/estimates.hpp>

namespace systole {
namespace {

using hal::CollectiveArguments;

/// Longer messages gain nothing, and the last of each phase is added and stored with the links idle.
constexpr Bytes kLongestRingMessage = 1_MiB;
constexpr Bytes kZerosInVmem = 16_KiB;

hal::vpu::Op vpu_operation(Reduction reduction, DataType type) {
  using enum hal::vpu::Op;
  constexpr std::array kOfFloats{kFAdd, kFMax, kFMin, kFMul};
  constexpr std::array kOfSigned{kAdd, kMax, kMin, kMul, kAnd, kOr};
  constexpr std::array kOfUnsigned{kAdd, kMaxU, kMinU, kMul, kAnd, kOr};
  constexpr std::array kOfBools{kOr, kOr, kAnd, kAnd, kAnd, kOr};
  const auto index = static_cast<std::size_t>(reduction);
  if (hal::is_float(type)) {
    return kOfFloats.at(index);
  }
  if (type == DataType::kBool) {
    return kOfBools.at(index);
  }
  return type == DataType::kI8 || type == DataType::kI32 ? kOfSigned.at(index) : kOfUnsigned.at(index);
}

/// What does not depend on the group.
CollectiveArguments arguments_for_all(const TpuConfig& tpu, const Collective& collective, unsigned ranks) {
  const CollectiveKind kind = collective.kind;
  const std::uint64_t size = hal::size_of(collective.type);
  CollectiveArguments plan{.kind = kind};
  if (kind == CollectiveKind::kAllReduce || kind == CollectiveKind::kPermute) {
    plan.bytes = collective.elements * size;
  } else {
    plan.bytes = collective.piece(ranks, collective.group_size(ranks) - 1).size * size;
    plan.first_bytes = collective.piece(ranks, 0).size * size;
  }
  const bool adds = hal::reduces(kind) && collective.group_size(ranks) > 1;
  if (!tpu.core.vpu && (adds || (kind == CollectiveKind::kPermute && collective.pairs.size() < ranks))) {
    throw InputError(
        fmt::format("{} needs the vector unit, and this platform has no VPU; try --set vpu.count=1", name_of(kind)));
  }
  if (adds && size > sizeof(float)) {
    throw InputError(fmt::format("{}: the VPU works on at most 32 bits, so it cannot reduce {}; use i32 or u32",
                                 name_of(kind), name_of(collective.type)));
  }
  if (adds) {
    plan.type = collective.type == DataType::kBool ? DataType::kU8 : collective.type;
    plan.operation = vpu_operation(collective.reduction, collective.type);
  }
  plan.row = static_cast<std::uint32_t>((tpu.core.vpu ? tpu.core.vpu->lanes : 1) * plan.element());
  return plan;
}

/// One way to run a group's collective.
struct CollectiveChoice {
  CollectiveArguments plan;
  Bytes vmem{};
  Bytes scratch{};
  double cycles = 0;
};

/// Chooses for groups of one shape.
class GroupPlanner {
 public:
  /// With `twisted`, rings are TwistedRings.
  GroupPlanner(const TpuConfig& tpu, const CollectiveArguments& base, std::vector<MemberAxis> axes, Bytes vmem,
               bool twisted)
      : links_(tpu), base_(base), axes_(std::move(axes)), vmem_(vmem), twisted_(twisted) {
    base_.axis_count = static_cast<std::uint8_t>(axes_.size());
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      base_.axes[i].size = axes_[i].size;
      base_.folded = static_cast<std::uint8_t>(base_.folded | (axes_[i].folded && !twisted ? 1U << i : 0U));
      members_ *= axes_[i].size;
      listed_ += axes_[i].size;
    }
  }

  CollectiveChoice choose(std::optional<TpuCollective::Kernel> kernel) const {
    if (axes_.empty()) {
      return {base_};
    }
    if (base_.kind == CollectiveKind::kAllToAll) {
      return exchange();
    }
    if (kernel) {
      return fitting(*kernel == TpuCollective::Kernel::kRing ? rings() : direct());
    }
    const CollectiveChoice ring = rings();
    if (listed_ > CollectiveArguments::kMostListed) {
      return fitting(ring);
    }
    return fitting(std::ranges::min(
        ring, direct(), {}, [&](const CollectiveChoice& one) { return std::pair(one.vmem > vmem_, one.cycles); }));
  }

 private:
  CollectiveChoice fitting(const CollectiveChoice& choice) const {
    if (choice.vmem > vmem_) {
      throw InputError(fmt::format("{} needs at least {} of VMEM, but has {}; use a larger vmem.size",
                                   name_of(base_.kind), approximate_size(choice.vmem.real()),
                                   approximate_size(vmem_.real())));
    }
    return choice;
  }

  void require_list() const {
    if (listed_ > CollectiveArguments::kMostListed) {
      throw InputError(
          fmt::format("{}: to send straight to every member, a group must follow the slice's axes, in order, or have "
                      "at most {} ranks; this one has {}",
                      name_of(base_.kind), CollectiveArguments::kMostListed, members_));
    }
  }

  CollectiveChoice exchange() const {
    require_list();
    CollectiveChoice choice{base_};
    // Steps of the golden section spread any few turns in a row over all directions and distances.
    choice.plan.leap = static_cast<std::uint32_t>(real(members_) * 0.618);
    while (std::gcd<std::uint64_t>(choice.plan.leap, members_) != 1) {
      ++choice.plan.leap;
    }
    const MemberAxis& longest = *std::ranges::max_element(axes_, {}, &MemberAxis::farthest);
    choice.cycles = 2 * links_.latency(longest.farthest) +
                    links_.transfer(real(base_.bytes * members_) * longest.size * longest.load / 8);
    return choice;
  }

  CollectiveChoice rings() const {
    CollectiveChoice choice{base_};
    CollectiveArguments& plan = choice.plan;
    plan.split_above = static_cast<std::uint64_t>(1.5 * links_.bytes_in_flight());
    std::vector<MemberAxis> travelled = axes_;
    if (twisted_) {
      std::ranges::transform(axes_, travelled.begin(), [](const MemberAxis& axis) { return MemberAxis{axis.size}; });
    }
    choice.cycles = links_.share_among_rings(travelled, plan);
    if (twisted_) {
      std::ranges::fill(plan.shares, static_cast<std::uint8_t>(CollectiveArguments::kWholeShare / hal::kAxes));
    }
    if (!hal::reduces(plan.kind)) {
      return choice;
    }
    const std::uint64_t shortest = std::ranges::min(axes_, {}, &MemberAxis::size).size;
    const bool scatters = plan.kind == CollectiveKind::kReduceScatter;
    const std::uint64_t runs = scatters ? members_ / shortest : 1;
    const std::uint64_t slots = axes_.size() * 2 * CollectiveArguments::kRingSlots;
    const std::uint64_t fits = vmem_.count() / slots / (2 * std::uint64_t{plan.row}) * plan.row;
    plan.room = std::max(plan.padded(runs * plan.element()),
                         std::min({fits, plan.padded(kLongestRingMessage.count()), plan.padded(plan.bytes * runs)}));
    choice.vmem = Bytes{slots * plan.ring_slot()};
    choice.scratch = Bytes{scatters && axes_.size() > 1 ? plan.bytes * runs : 0};
    return choice;
  }

  CollectiveChoice direct() const {
    require_list();
    CollectiveChoice choice{base_};
    CollectiveArguments& plan = choice.plan;
    plan.direct = true;
    const auto vmem_for = [&](std::uint64_t width) {
      Bytes sum;
      for (unsigned axis = 0; axis < plan.axis_count && hal::reduces(plan.kind); ++axis) {
        sum += Bytes{plan.direct_vmem(axis, width)};
      }
      return sum;
    };
    plan.room = std::max(plan.cut(plan.bytes, plan.cores), plan.element());
    while (plan.room > plan.element() && vmem_for(plan.room) > vmem_) {
      plan.room = plan.cut(plan.room, 2);
    }
    choice.vmem = vmem_for(plan.room);
    choice.cycles = links_.direct(axes_, plan);
    return choice;
  }

  LinkEstimates links_;
  CollectiveArguments base_;
  std::vector<MemberAxis> axes_;
  Bytes vmem_;
  bool twisted_;
  std::uint64_t members_ = 1;
  std::uint64_t listed_ = 0;
};

CollectiveChoice permute_choice(const TpuConfig& tpu, const Slice& slice, const Collective& permute,
                                const CollectiveArguments& base, Bytes vmem) {
  CollectiveChoice choice{base};
  choice.plan.axis_count = 1;
  if (permute.pairs.size() < slice.chips()) {
    choice.plan.room = std::max<std::uint64_t>(std::min(vmem, kZerosInVmem).count() / base.row, 1) * base.row;
    choice.vmem = Bytes{choice.plan.room};
  }
  const LinkEstimates links(tpu);
  for (const auto& [source, target] : permute.pairs) {
    choice.cycles = std::max(
        choice.cycles, 2 * links.latency(hops_between(slice.shape, source, target)) + links.transfer(real(base.bytes)));
  }
  return choice;
}

}  // namespace

unsigned CollectiveChannels::of(const Collective& collective) {
  const bool permutes = collective.kind == CollectiveKind::kPermute;
  const auto found = std::ranges::find_if(seen_, [&](const Collective& other) {
    return (other.kind == CollectiveKind::kPermute) == permutes &&
           (permutes ? other.pairs == collective.pairs : other.groups == collective.groups);
  });
  const auto channel = static_cast<unsigned>(found - seen_.begin());
  if (channel == CollectiveArguments::kMostChannels) {
    throw InputError(fmt::format("one kernel's collectives may have at most {} different lists of groups or pairs",
                                 CollectiveArguments::kMostChannels));
  }
  if (found == seen_.end()) {
    seen_.push_back(collective);
  }
  return channel;
}

TpuCollective::TpuCollective(const TpuConfig& tpu, const Slice& slice, const Collective& collective,
                             const Options& options)
    : ranks_(slice.chips()) {
  collective.validate(slice.chips());
  CollectiveArguments base = arguments_for_all(tpu, collective, slice.chips());
  base.cores = static_cast<std::uint8_t>(std::clamp(options.cores, 1U, tpu.cores));
  const auto take = [&](const Collective::Group& ranks, const CollectiveChoice& choice) {
    groups_.push_back({ranks, choice.plan});
    scratch_ = std::max(scratch_, choice.scratch);
    vmem_ = std::max(vmem_, choice.vmem);
    estimated_cycles_ = std::max(estimated_cycles_, choice.cycles);
  };

  if (collective.kind == CollectiveKind::kPermute) {
    take({}, permute_choice(tpu, slice, collective, base, options.vmem));
    for (const auto& [source, target] : collective.pairs) {
      ranks_[source].target = target;
      ranks_[target].source = source;
    }
    return;
  }
  const bool twisted = slice.shape.twisted && collective.kind == CollectiveKind::kAllReduce &&
                       collective.group_size(slice.chips()) == slice.chips();
  std::vector<MemberAxis> planned;
  std::optional<CollectiveChoice> choice;
  for (Collective::Group& group : collective.groups_among(slice.chips())) {
    if (collective.kind == CollectiveKind::kAllReduce) {
      std::ranges::sort(group);  // No piece depends on the order, and this one follows the links.
    }
    for (std::uint32_t member = 0; member < group.size(); ++member) {
      ranks_[group[member]] = {static_cast<std::uint32_t>(groups_.size()), member};
    }
    const std::vector<MemberAxis> axes = member_grid(slice.shape, group, std::max(tpu.ici.ports / 2, 1U));
    if (!choice || axes != planned) {
      choice = GroupPlanner(tpu, base, axes, options.vmem, twisted).choose(options.kernel);
      planned = axes;
    }
    take(group, *choice);
  }
  if (twisted && !choice->plan.direct) {
    twisted_rings_.emplace(slice.shape);
  }
  misses_twisted_links_ = slice.shape.twisted && !twisted;
}

CollectiveArguments TpuCollective::arguments(unsigned rank, unsigned core, const Places& places) const {
  const Membership& own = ranks_.at(rank);
  const GroupPlan& group = groups_[own.group];
  CollectiveArguments plan = group.common;
  plan.in = places.in;
  plan.out = places.out;
  plan.scratch = places.scratch;
  plan.vmem = places.vmem;
  plan.channel = static_cast<std::uint8_t>(places.channel);
  plan.rank = rank;
  plan.core = static_cast<std::uint8_t>(core);
  if (plan.kind == CollectiveKind::kPermute) {
    plan.axes[0].next = own.target;
    plan.axes[0].previous = own.source;
    plan.axis_count = own.target == rank ? 0 : 1;
    return plan;
  }
  std::uint32_t stride = 1;
  std::size_t listed = 0;
  for (unsigned i = 0; i < plan.axis_count; ++i) {
    hal::CollectiveAxis& axis = plan.axes[i];
    axis.position = own.member / stride % axis.size;
    const auto at = [&](std::uint32_t position) {
      return group.ranks[own.member - axis.position * stride + position % axis.size * stride];
    };
    const auto after = [&](std::uint32_t steps) {
      const hal::FoldedRing ring{axis.size};
      return at(plan.is_folded(i) ? ring.position_at((ring.turn_of(axis.position) + steps) % axis.size)
                                  : axis.position + steps);
    };
    axis.next = after(1);
    axis.previous = after(axis.size - 1);
    for (std::uint32_t position = 0; position < axis.size && listed < CollectiveArguments::kMostListed; ++position) {
      plan.lines[listed++] = static_cast<std::uint16_t>(at(position));
    }
    stride *= axis.size;
  }
  if (twisted_rings_) {
    twisted_rings_->apply(plan);
  }
  return plan;
}

std::string TpuCollective::note() const {
  const CollectiveArguments& plan = groups_[0].common;
  if (plan.axis_count == 0) {
    return "a chip has no peer, so its input is just copied";
  }
  if (plan.kind == CollectiveKind::kAllToAll || plan.kind == CollectiveKind::kPermute) {
    return "each piece goes straight to its chip, by the shortest routes";
  }
  std::vector<std::string> sizes;
  std::vector<std::string> shares;
  for (unsigned axis = 0; axis < plan.axis_count; ++axis) {
    sizes.push_back(std::to_string(plan.axes[axis].size));
    shares.push_back(fmt::format("{:.0f}%", 100.0 * plan.shares[axis] / CollectiveArguments::kWholeShare));
  }
  if (plan.direct) {
    return fmt::format("kernel low-latency: direct exchanges along lines of {} chips", list_of(sizes, " and "));
  }
  if (twisted_rings_) {
    return "kernel ring: both ways round the twisted torus's rings; each axis starts with a third of the bytes";
  }
  return fmt::format(
      "kernel ring: both ways round rings of {} chips{}{}", list_of(sizes, " and "),
      plan.axis_count > 1 ? fmt::format(", which start with {} of the bytes", list_of(shares, " and ")) : "",
      misses_twisted_links_ ? "; they do not use the twisted links" : "");
}

unsigned TpuCollective::roundings() const {
  unsigned most = 0;
  for (const GroupPlan& group : groups_) {
    const auto& axes = group.common.axes;
    most = std::max(most, axes[0].size + axes[1].size + axes[2].size - hal::kAxes);
  }
  return most;
}

}  // namespace systole
