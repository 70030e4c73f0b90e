#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <systole/ptx/kernel.hpp>
#include <systole/sm/sm_config.hpp>
#include <vector>

namespace systole {

/// A kernel, with all that a launch adds to it.
struct KernelLaunch {
  std::shared_ptr<const ptx::Kernel> kernel;
  ptx::Dim3 grid{};
  ptx::Dim3 block{};
  ptx::Dim3 cluster{};
  Bytes dynamic_shared{};
  unsigned registers = 0;  ///< Of a thread, as ptxas reports. With 0, the kernel's estimate serves.
  std::vector<std::byte> parameters{};
  bool explicit_cluster = false;  ///< A cluster was asked for, if only of one block.

  /// For a kernel whose blocks keep step with those of other GPUs. Unless it is 0, a sampled run cuts the marked loop
  /// of every block to this many steps.
  std::uint32_t sampled_steps = 0;
};

/// What a block takes of an SM.
struct BlockNeeds {
  unsigned threads = 0;
  unsigned registers = 0;  ///< Of a thread.
  Bytes shared{};          ///< Static and dynamic.

  unsigned warps() const { return (threads + ptx::kLanes - 1) / ptx::kLanes; }

  /// As they are handed out.
  unsigned warp_registers() const;
  Bytes allocated_shared() const;
};

BlockNeeds needs_of(const KernelLaunch& launch, const SmConfig& sm);

/// Whether its values clearly exceed the registers that it may have.
bool would_spill(const ptx::Kernel& kernel);

struct Occupancy {
  enum class Limit : std::uint8_t { kWarps, kBlocks, kRegisters, kSharedMemory };

  unsigned blocks_per_sm = 0;  ///< 0 if none fits.
  Limit limit = Limit::kWarps;
};

/// "warps", "blocks", "registers" or "shared_memory".
std::string_view name_of(Occupancy::Limit limit);

Occupancy occupancy_of(const BlockNeeds& needs, const SmConfig& sm);

/// Throws InputError if a GPU of `sms` such SMs would refuse the launch.
void validate(const KernelLaunch& launch, const SmConfig& sm, unsigned sms);

/// How many SMs each group (GPC) has, largest first. A cluster runs within one.
std::vector<unsigned> sm_groups(unsigned sms);

}  // namespace systole
