#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <systole/common/errors.hpp>
#include <systole/ptx/load/driver_variables.hpp>
#include <systole/sm/kernel_launch.hpp>

namespace systole {
namespace {

// The limits and units of CUDA's occupancy calculator, which are the same from sm_80 to sm_90.
constexpr unsigned kMostThreads = 1024;
constexpr unsigned kMostThreadRegisters = 255;
constexpr unsigned kRegisterUnit = 256;
constexpr unsigned kSharedUnit = 128;
constexpr unsigned kLargestCluster = 16;

std::string text_of(const ptx::Dim3& size) { return fmt::format("[{}, {}, {}]", size.x, size.y, size.z); }

bool deals_registers(const ptx::Kernel& kernel) {
  return std::ranges::any_of(kernel.code.instructions, [](const ptx::Instruction& instruction) {
    return std::holds_alternative<ptx::SetRegisters>(instruction.action);
  });
}

unsigned registers_of(const KernelLaunch& launch, const SmConfig& sm, unsigned warps) {
  if (launch.registers != 0) {
    return launch.registers;
  }
  // An estimate must not refuse a launch that ptxas would have fitted by spilling.
  const auto on_one_scheduler = static_cast<unsigned>(ceil_div(warps, SmConfig::kSchedulers));
  const unsigned fitting = sm.registers / SmConfig::kSchedulers / on_one_scheduler / kRegisterUnit * 8;
  const ptx::Kernel& kernel = *launch.kernel;
  const unsigned most = std::min({fitting, kMostThreadRegisters, kernel.most_registers.value_or(fitting)});
  // A kernel that deals out registers among its warps starts with all that it may have.
  if (deals_registers(kernel)) {
    return std::max(1U, std::min(most, fitting / std::max(1U, kernel.least_blocks.value_or(1)) / 8 * 8));
  }
  return std::max(1U, std::min(kernel.code.machine_registers, most));
}

void check_shape(const KernelLaunch& launch) {
  const ptx::Kernel& kernel = *launch.kernel;
  const auto refuse = [&](const std::string& why) {
    throw InputError(fmt::format("{} ({}:{}) cannot be launched: {}", kernel.name, kernel.file, kernel.line, why));
  };
  const auto [grid, block] = std::pair(launch.grid, launch.block);
  if (std::min({grid.x, grid.y, grid.z}) == 0 || grid.x > 0x7fff'ffff || std::max(grid.y, grid.z) > 0xffff) {
    refuse(fmt::format("the grid is {}, but must be from [1, 1, 1] to [2147483647, 65535, 65535]", text_of(grid)));
  }
  if (std::max(block.x, block.y) > kMostThreads || block.z > 64 || block.volume() == 0 ||
      block.volume() > kMostThreads) {
    refuse(fmt::format("the block is {}, but must have 1 to 1024 threads, and at most 64 along z", text_of(block)));
  }
  if (kernel.required_block && *kernel.required_block != block) {
    refuse(fmt::format("the block is {}, but its .reqntid is {}", text_of(block), text_of(*kernel.required_block)));
  }
  if (kernel.largest_block && kernel.largest_block->volume() < block.volume()) {
    refuse(fmt::format("the block has {} threads, but its .maxntid allows {}", block.volume(),
                       kernel.largest_block->volume()));
  }
  if (launch.parameters.size() != kernel.parameter_size.count()) {
    refuse(fmt::format("it takes {} bytes of parameters, not {}", kernel.parameter_size.count(),
                       launch.parameters.size()));
  }
}

std::string cluster_problem(const KernelLaunch& launch, const SmConfig& sm, std::uint64_t room) {
  const ptx::Dim3& cluster = launch.cluster;
  const auto& required = launch.kernel->required_cluster;
  if (std::max({cluster.x, cluster.y, cluster.z}) > kLargestCluster || cluster.volume() == 0 ||
      cluster.volume() > kLargestCluster) {
    return fmt::format("the cluster is {}, but must have 1 to {} blocks", text_of(cluster), kLargestCluster);
  }
  if (cluster.volume() > 1 && sm.architecture < 90) {
    return fmt::format("clusters need sm_90, and this GPU is sm_{}", sm.architecture);
  }
  if (launch.kernel->needs_cluster && !required && !launch.explicit_cluster && cluster.volume() == 1) {
    return "it has .explicitcluster, so its launch must give a cluster's size";
  }
  if (required && *required != cluster) {
    return fmt::format("the cluster is {}, but its .reqnctapercluster is {}", text_of(cluster), text_of(*required));
  }
  if (const auto& largest = launch.kernel->largest_cluster; largest && *largest < cluster.volume()) {
    return fmt::format("the cluster has {} blocks, but its .maxclusterrank is {}", cluster.volume(), *largest);
  }
  if (launch.grid.x % cluster.x != 0 || launch.grid.y % cluster.y != 0 || launch.grid.z % cluster.z != 0) {
    return fmt::format("the grid, {}, is no multiple of the cluster, {}", text_of(launch.grid), text_of(cluster));
  }
  if (cluster.volume() > room) {
    return fmt::format("a cluster has {} blocks, but one group of SMs holds only {}", cluster.volume(), room);
  }
  return "";
}

/// It finds its launch's barrier, and has an atomic with which to arrive there.
bool synchronises_grid(const ptx::Kernel& kernel) {
  const auto reads_launch = [](const ptx::Instruction& instruction) {
    const auto* read = std::get_if<ptx::ReadSpecial>(&instruction.action);
    return read != nullptr && read->which == ptx::Special::kGrid;
  };
  const auto is_atomic = [](const ptx::Instruction& instruction) {
    return std::holds_alternative<ptx::Atomic>(instruction.action);
  };
  return std::ranges::count(kernel.globals, ptx::load::kGridBarriers, &ptx::Kernel::Variable::name) != 0 &&
         std::ranges::any_of(kernel.code.instructions, reads_launch) &&
         std::ranges::any_of(kernel.code.instructions, is_atomic);
}

std::string cooperation_problem(const KernelLaunch& launch, const Occupancy& occupancy, unsigned sms) {
  const std::uint64_t cluster = launch.cluster.volume();
  std::uint64_t room = 0;
  for (const unsigned group : sm_groups(sms)) {
    room += std::uint64_t{occupancy.blocks_per_sm} * group / cluster * cluster;
  }
  if (launch.grid.volume() <= room || !synchronises_grid(*launch.kernel)) {
    return "";
  }
  return fmt::format(
      "it calls grid.sync(), so all its {} blocks must run at once, but the GPU holds {} (the limit: {})",
      launch.grid.volume(), room, name_of(occupancy.limit));
}

std::string fit_problem(const BlockNeeds& needs, Occupancy::Limit limit, const SmConfig& sm) {
  if (limit == Occupancy::Limit::kSharedMemory) {
    return fmt::format("a block needs {} bytes of shared memory, but may have {}", needs.shared.count(),
                       sm.most_shared.count() - ptx::kSharedStart);
  }
  if (limit == Occupancy::Limit::kRegisters) {
    return fmt::format(
        "{} threads of {} registers do not fit: a thread may have {}, and each of an SM's four "
        "schedulers has {} for its warps",
        needs.threads, needs.registers, kMostThreadRegisters, sm.registers / SmConfig::kSchedulers);
  }
  return fmt::format("a block has {} warps, but an SM holds {}", needs.warps(), sm.warps);
}

}  // namespace

unsigned BlockNeeds::warp_registers() const {
  return static_cast<unsigned>(round_up(std::uint64_t{registers} * ptx::kLanes, kRegisterUnit));
}

Bytes BlockNeeds::allocated_shared() const { return Bytes{round_up(shared.count() + ptx::kSharedStart, kSharedUnit)}; }

BlockNeeds needs_of(const KernelLaunch& launch, const SmConfig& sm) {
  BlockNeeds needs{.threads = static_cast<unsigned>(launch.block.volume()),
                   .shared = launch.kernel->static_shared + std::min(launch.dynamic_shared, Bytes::max() / 2)};
  needs.registers = registers_of(launch, sm, needs.warps());
  return needs;
}

bool would_spill(const ptx::Kernel& kernel) {
  // The estimate can be a quarter too high.
  return !deals_registers(kernel) && 4 * kernel.code.wanted_registers > 5 * kernel.code.machine_registers;
}

std::string_view name_of(Occupancy::Limit limit) {
  constexpr std::array<std::string_view, 4> kNames{"warps", "blocks", "registers", "shared_memory"};
  return kNames[static_cast<std::size_t>(limit)];
}

Occupancy occupancy_of(const BlockNeeds& needs, const SmConfig& sm) {
  const unsigned warps_by_registers =
      needs.registers > kMostThreadRegisters
          ? 0
          : sm.registers / SmConfig::kSchedulers / std::max(1U, needs.warp_registers()) * SmConfig::kSchedulers;
  const std::array<std::uint64_t, 4> blocks{needs.threads > kMostThreads ? 0 : sm.warps / needs.warps(), sm.blocks,
                                            warps_by_registers / needs.warps(),
                                            sm.most_shared.count() / needs.allocated_shared().count()};
  const auto* fewest = std::ranges::min_element(blocks);
  return {static_cast<unsigned>(*fewest), static_cast<Occupancy::Limit>(fewest - blocks.begin())};
}

void validate(const KernelLaunch& launch, const SmConfig& sm, unsigned sms) {
  require(launch.kernel != nullptr, "a launch", "it has no kernel");
  const ptx::Kernel& kernel = *launch.kernel;
  check_shape(launch);
  const BlockNeeds needs = needs_of(launch, sm);
  const Occupancy occupancy = occupancy_of(needs, sm);
  std::string problem;
  if (kernel.architecture != sm.architecture) {
    problem = fmt::format("it was loaded for sm_{}, but this GPU is sm_{}", kernel.architecture, sm.architecture);
  } else if (occupancy.blocks_per_sm == 0) {
    problem = fit_problem(needs, occupancy.limit, sm);
  } else {
    problem = cluster_problem(launch, sm, std::uint64_t{occupancy.blocks_per_sm} * sm_groups(sms).front());
    problem = problem.empty() ? cooperation_problem(launch, occupancy, sms) : problem;
  }
  if (!problem.empty()) {
    throw InputError(fmt::format("{} ({}:{}) cannot be launched: {}", kernel.name, kernel.file, kernel.line, problem));
  }
}

std::vector<unsigned> sm_groups(unsigned sms) {
  // SMs come in pairs, and an H100's groups have up to nine.
  const auto pairs = static_cast<unsigned>(ceil_div(sms, 2));
  std::vector<unsigned> groups(ceil_div(pairs, 9));
  for (unsigned i = 0; i < sms; ++i) {
    ++groups[i / 2 % groups.size()];
  }
  return groups;
}

}  // namespace systole
