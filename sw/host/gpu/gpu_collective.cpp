#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/host/gpu/collective_choice.hpp>
#include <systole/host/gpu/gpu_collective.hpp>

namespace systole {
namespace {

class GpuCollectivePlanner {
  using Kind = GpuCollective::Kind;
  using Kernel = GpuCollective::Kernel;
  using Route = GpuCollective::Route;
  using Groups = std::vector<std::vector<unsigned>>;

 public:
  GpuCollectivePlanner(const GpuConfig& gpu, const GpuCollective& collective, Job& job)
      : gpu_(gpu),
        collective_(collective),
        steps_(gpu, collective, job),
        groups_(collective.groups),
        size_(dense_size(collective.type, {collective.elements})) {
    if (groups_.empty() || collective.kind == Kind::kPermute) {
      groups_.assign(1, std::vector<unsigned>(gpus()));
      std::iota(groups_[0].begin(), groups_[0].end(), 0U);
    }
    std::vector<bool> taken(gpus());
    for (const std::vector<unsigned>& group : groups_) {
      expect(group.size() * groups_.size() == gpus(),
             fmt::format("its groups must share the {} ranks equally", gpus()));
      std::ranges::for_each(group, [&](unsigned rank) { take(taken, rank, "in a group"); });
    }
    const bool bitwise = collective.operation >= GpuCollective::Operation::kAnd;
    expect(!reduces() || !bitwise || !hal::is_float(collective.type), "and and or take integers or bool");
  }

  std::pair<Kernel, std::string> plan() {
    const std::optional<Kernel> asked = collective_.kernel;
    const bool routed = collective_.kind == Kind::kAllToAll || collective_.kind == Kind::kPermute;
    if (asked && (asked == Kernel::kDirect) != routed) {
      refuse_kernel(routed ? "it sends straight to each peer, so its only kernel on a GPU is direct"
                           : "that is for all-to-all; try ring, low-latency, in-switch or hierarchical");
    }
    if (collective_.elements == 0) {
      steps_.launch_nothing();
      return {Kernel::kDirect, "there is nothing to send"};
    }
    if (routed) {
      const bool permutes = collective_.kind == Kind::kPermute;
      return {Kernel::kDirect, "the direct kernel: " + steps_.launch(permutes ? permutation() : exchanges(),
                                                                     permutes ? std::optional(size_) : std::nullopt)};
    }
    const CollectivePhase flat = whole_phase();
    const CollectiveChoice best = fastest_for(gpu_, collective_, flat);
    if (const unsigned near = neighbours();
        near > 1 && near < members() && (asked ? asked == Kernel::kHierarchical : tiers_cycles(near) < best.cycles)) {
      return {Kernel::kHierarchical, launch_tiers(near)};
    }
    const Kernel kernel = !asked || asked == Kernel::kHierarchical || members() == 1 ? best.kernel : *asked;
    if (const std::string obstacle = switch_obstacle(gpu_, collective_, flat);
        kernel == Kernel::kInSwitch && !obstacle.empty()) {
      refuse_kernel(obstacle + "; without --kernel, one that can is chosen");
    }
    return {kernel, fmt::format("{}the {} kernel: {}",
                                asked == Kernel::kHierarchical
                                    ? "the ranks do not fall into equal runs within several domains, so this is "
                                    : "",
                                name(kernel), steps_.launch(flat, kernel))};
  }

 private:
  static std::string_view name(Kernel kernel) {
    return GpuCollective::kKernelNames.at(static_cast<std::size_t>(kernel));
  }

  unsigned gpus() const { return gpu_.cluster.gpus(); }
  unsigned members() const { return static_cast<unsigned>(groups_.front().size()); }
  bool reduces() const { return collective_.kind == Kind::kAllReduce || collective_.kind == Kind::kReduceScatter; }
  bool gathers() const { return collective_.kind != Kind::kReduceScatter; }

  void expect(bool holds, const std::string& rule) const { require(holds, collective_.name, rule); }

  [[noreturn]] void refuse_kernel(const std::string& why) const {
    throw InputError(
        fmt::format("--kernel {} cannot run this {}: {}", name(*collective_.kernel), collective_.name, why));
  }

  void take(std::vector<bool>& taken, unsigned rank, std::string_view role) const {
    if (rank >= taken.size() || taken[rank]) {
      expect(false, fmt::format("rank {} is {}, but each of the ranks 0 to {} may be so once", rank, role, gpus() - 1));
    }
    taken[rank] = true;
  }

  Bytes piece() const { return dense_size(collective_.type, {ceil_div(collective_.elements, members())}); }

  /// An all-reduce may cut where it likes, and cuts between lines.
  static Bytes cut(Bytes size, unsigned parts) { return Bytes{round_up(ceil_div(size.count(), parts), 128)}; }

  CollectivePhase whole_phase() const {
    return {collective_.name,
            reduces(),
            gathers(),
            collective_.in,
            collective_.out,
            groups_,
            std::vector(groups_.size(), size_),
            reduces() && gathers() ? cut(size_, members()) : piece()};
  }

  /// The most members in a row that always share a domain.
  unsigned neighbours() const {
    unsigned run = members();
    for (const std::vector<unsigned>& group : groups_) {
      for (unsigned i = 1; i < group.size(); ++i) {
        run = gpu_.cluster.domain_of(group[i]) != gpu_.cluster.domain_of(group[i - 1]) ? std::gcd(run, i) : run;
      }
    }
    return run;
  }

  /// Within the domains, and across them among the GPUs of each place, so that every adapter carries a share.
  /// `part` holds what a GPU has between the two.
  std::vector<CollectivePhase> tiers(unsigned near, const BufferArgument& part) const {
    const bool both = reduces() && gathers();
    const unsigned far = members() / near;
    const Bytes inner_piece = both ? cut(size_, near) : piece();
    CollectivePhase within{
        collective_.name + "-within", true, false, collective_.in, part, {}, {}, inner_piece, both ? 1 : far};
    CollectivePhase across{
        collective_.name + "-across",       reduces(), gathers(), reduces() ? part : collective_.in,
        gathers() ? part : collective_.out, {},        {},        both ? cut(inner_piece, far) : inner_piece};
    for (const std::vector<unsigned>& group : groups_) {
      for (auto first = group.begin(); first != group.end(); first += near) {
        within.groups.emplace_back(first, first + near);
        within.totals.push_back(size_);
      }
      for (unsigned place = 0; place < near; ++place) {
        std::vector<unsigned>& rail = across.groups.emplace_back();
        Bytes& total = across.totals.emplace_back();
        for (unsigned member = place; member < members(); member += near) {
          rail.push_back(group[member]);
          total +=
              both && member != place ? Bytes{} : std::min(inner_piece, size_ - std::min(size_, inner_piece * member));
        }
      }
    }
    std::vector<CollectivePhase> phases;
    if (reduces()) {
      phases.push_back(within);
    }
    phases.push_back(across);
    if (gathers()) {
      phases.push_back({within.name, false, true, part, collective_.out, within.groups, within.totals, within.piece,
                        within.segments});
    }
    return phases;
  }

  double tiers_cycles(unsigned near) const {
    double cycles = -gpu_.launch.collective.real();
    for (const CollectivePhase& phase : tiers(near, {})) {
      cycles += gpu_.launch.collective.real() + fastest_for(gpu_, collective_, phase).cycles;
    }
    return cycles;
  }

  std::string launch_tiers(unsigned near) {
    const Bytes part = std::max(cut(size_, near), piece() * (members() / near));
    std::vector<std::string> notes;
    for (const CollectivePhase& phase : tiers(near, steps_.scratch("part", part))) {
      const Kernel kernel = fastest_for(gpu_, collective_, phase).kernel;
      notes.push_back(fmt::format("{} among {} ({})", name(kernel), phase.members(), steps_.launch(phase, kernel)));
    }
    return "the hierarchical kernel: " + list_of(notes, ", and then ");
  }

  std::vector<std::vector<Route>> permutation() const {
    std::vector<bool> sources(gpus());
    std::vector<bool> targets(gpus());
    std::vector<Route> routes;
    for (const auto& [source, target] : collective_.pairs) {
      take(sources, source, "a source");
      take(targets, target, "a target");
      routes.push_back({source, target, 0, 0, size_});
    }
    return {routes};
  }

  /// In set s, each member sends to the one s places on.
  std::vector<std::vector<Route>> exchanges() const {
    std::vector<Route> routes = collective_.routes;
    expect(!routes.empty() || collective_.elements % members() == 0, "its pieces must be equal");
    std::vector<std::pair<std::size_t, unsigned>> places(gpus());
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      for (unsigned from = 0; from < members(); ++from) {
        places[groups_[group][from]] = {group, from};
        for (unsigned to = 0; to < members() && collective_.routes.empty(); ++to) {
          routes.push_back(
              {groups_[group][from], groups_[group][to], piece().count() * to, piece().count() * from, piece()});
        }
      }
    }
    std::vector<std::vector<Route>> sets(members());
    std::vector senders(members(), std::vector<bool>(gpus()));
    for (const Route& route : routes) {
      if (std::max(route.from_rank, route.to_rank) >= gpus() ||
          places[route.from_rank].first != places[route.to_rank].first) {
        expect(false, "a route must join two ranks of one group");
      }
      const unsigned shift = (places[route.to_rank].second + members() - places[route.from_rank].second) % members();
      take(senders[shift], route.from_rank, "the start of a route to one rank");
      sets[shift].push_back(route);
    }
    return sets;
  }

  const GpuConfig& gpu_;
  const GpuCollective& collective_;
  CollectiveSteps steps_;
  Groups groups_;
  Bytes size_;
};

}  // namespace

GpuCollectivePlan append_gpu_collective(const GpuConfig& gpu, const GpuCollective& collective, Job& job) {
  auto [kernel, note] = GpuCollectivePlanner(gpu, collective, job).plan();
  return {kernel, std::get<GpuLaunch>(job.launch).size() - 1, std::move(note)};
}

}  // namespace systole
