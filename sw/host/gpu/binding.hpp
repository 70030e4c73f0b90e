#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <systole/gpu/gpu_config.hpp>
#include <systole/host/job.hpp>
#include <systole/host/shipped.hpp>
#include <vector>

namespace systole {

class GpuChip;
class HostPort;

/// A job's GpuLaunch with its kernels loaded and its addresses settled: all that a chip needs to run it.
struct BoundLaunch {
  /// One file of PTX. All launches of its entries share its globals.
  struct Module {
    std::filesystem::path path;
    std::string text;
    Address globals_at = 0;
    std::vector<std::shared_ptr<const ptx::Kernel>> kernels{};  ///< At least one.
  };

  std::vector<Module> modules;
  std::vector<StreamCommand> commands;                       ///< One for each of the job's steps.
  std::vector<std::vector<StreamCommand>> of_later_ranks{};  ///< In a cluster, those are rank 0's.

  const std::vector<StreamCommand>& commands_of(unsigned rank) const {
    return rank == 0 ? commands : of_later_ranks.at(rank - 1);
  }

  const Module& module_of(const ptx::Kernel& kernel) const;
};

struct BindOptions {
  std::filesystem::path data = SYSTOLE_DATA_DIR;

  /// Gives the PTX of a .cu file, or throws InputError. Without it, such a file is refused.
  std::function<std::string(const std::filesystem::path&, ptx::Architecture)> compile{};
};

/// Moves the job's buffers apart, so that an overrun meets none, and gives those that are copied a place in the host's
/// memory. Throws InputError for whatever the chip would refuse.
BoundLaunch bind_launch(Job& job, const GpuConfig& gpu, const BindOptions& options = {});

/// Declares the buffers and fills the globals. `base` is where the host's port shows the chip.
void prepare_chip(const Job& job, const BoundLaunch& launch, GpuChip& chip, HostPort& host, Address base = 0);

}  // namespace systole
