#include <systole/sm/grid.hpp>

namespace systole::sm {
namespace {

ptx::Dim3 unflatten(std::uint64_t index, const ptx::Dim3& size) {
  return {static_cast<std::uint32_t>(index % size.x), static_cast<std::uint32_t>(index / size.x % size.y),
          static_cast<std::uint32_t>(index / size.x / size.y)};
}

ptx::Dim3 divided(const ptx::Dim3& a, const ptx::Dim3& b) { return {a.x / b.x, a.y / b.y, a.z / b.z}; }
ptx::Dim3 remainder(const ptx::Dim3& a, const ptx::Dim3& b) { return {a.x % b.x, a.y % b.y, a.z % b.z}; }

/// The registers that come in threes, in the order of ptx::Special.
ptx::Dim3 triple(unsigned which, const KernelLaunch& launch, const ptx::Dim3& block, unsigned thread) {
  switch (which) {
    case 0:
      return unflatten(thread, launch.block);
    case 1:
      return launch.block;
    case 2:
      return block;
    case 3:
      return launch.grid;
    case 4:
      return divided(block, launch.cluster);
    case 5:
      return divided(launch.grid, launch.cluster);
    case 6:
      return remainder(block, launch.cluster);
    default:
      return launch.cluster;
  }
}

}  // namespace

Grid::Grid(KernelLaunch its_launch, const SmConfig& config, std::uint64_t its_serial)
    : launch(std::move(its_launch)),
      needs(needs_of(launch, config)),
      occupancy(occupancy_of(needs, config)),
      code(kernel().code, config),
      serial(its_serial) {
  profile.sites.resize(kernel().code.instructions.size());
}

std::uint32_t Grid::shared_end() const {
  return static_cast<std::uint32_t>(launch.dynamic_shared > Bytes{}
                                        ? kernel().dynamic_shared_start + launch.dynamic_shared.count()
                                        : ptx::kSharedStart + kernel().static_shared.count());
}

ptx::Dim3 Grid::position(std::uint64_t cluster, unsigned rank) const {
  const ptx::Dim3& size = launch.cluster;
  const ptx::Dim3 outer = unflatten(cluster, divided(launch.grid, size));
  const ptx::Dim3 inner = unflatten(rank, size);
  return {outer.x * size.x + inner.x, outer.y * size.y + inner.y, outer.z * size.z + inner.z};
}

Block::Block(Grid& its_grid, Cluster& its_cluster, unsigned its_rank)
    : grid(its_grid),
      cluster(its_cluster),
      rank(its_rank),
      position(grid.position(cluster.index, rank)),
      shared(grid.shared_end()),
      live_warps(grid.needs.warps()) {
  for (unsigned i = 0; i < live_warps; ++i) {
    warps.emplace_back(*this, i);
  }
}

std::shared_ptr<Block> Block::share() { return {cluster.shared_from_this(), this}; }

Cluster::Cluster(std::shared_ptr<Grid> its_grid, std::uint64_t its_index)
    : grid(std::move(its_grid)),
      index(its_index),
      live_threads(static_cast<unsigned>(grid->launch.cluster.volume()) * grid->needs.threads) {
  for (unsigned rank = 0; rank < grid->launch.cluster.volume(); ++rank) {
    blocks.emplace_back(*grid, *this, rank);
  }
}

std::uint64_t special_value(ptx::Special which, const Grid& grid, const ptx::Dim3& block, unsigned warp,
                            unsigned lane) {
  using enum ptx::Special;
  const KernelLaunch& launch = grid.launch;
  const LaneMask own = 1U << lane;
  if (which <= kClusterSizeZ) {
    const auto number = static_cast<unsigned>(which);
    const ptx::Dim3 all = triple(number / 3, launch, block, warp * ptx::kLanes + lane);
    return std::array{all.x, all.y, all.z}[number % 3];
  }
  switch (which) {
    case kRank: {
      const ptx::Dim3 inner = remainder(block, launch.cluster);
      return inner.x + launch.cluster.x * (inner.y + launch.cluster.y * inner.z);
    }
    case kRanks:
      return launch.cluster.volume();
    case kExplicitCluster:
      return launch.explicit_cluster || launch.cluster.volume() > 1 || grid.kernel().required_cluster ? 1 : 0;
    case kLane:
      return lane;
    case kLanesEqual:
      return own;
    case kLanesBelow:
      return own - 1;
    case kLanesUpTo:
      return own | (own - 1);
    case kLanesAbove:
      return ~(own | (own - 1));
    case kLanesFrom:
      return ~(own - 1);
    case kWarp:
      return warp;
    case kGrid:
      return grid.serial;
    case kDynamicShared:
      return launch.dynamic_shared.count();
    default:
      return grid.needs.allocated_shared().count() - ptx::kSharedStart;
  }
}

}  // namespace systole::sm
