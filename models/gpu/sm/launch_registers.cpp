#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/sm/launch_registers.hpp>

namespace systole {

LaunchRegisters::LaunchRegisters(RegisterBank& bank) {
  bank.stored(hal::gpu::kKernel, {&kernel_, 1});
  bank.stored(hal::gpu::kGrid, grid_);
  bank.stored(hal::gpu::kBlock, block_);
  bank.stored(hal::gpu::kCluster, cluster_);
  bank.stored(hal::gpu::kSharedBytes, {&shared_, 1});
  bank.stored(hal::gpu::kRegisters, {&registers_, 1});
  bank.stored(hal::gpu::kParameters, parameters_);
}

std::size_t LaunchRegisters::add_kernel(std::shared_ptr<const ptx::Kernel> kernel) {
  kernels_.push_back(std::move(kernel));
  return kernels_.size() - 1;
}

KernelLaunch LaunchRegisters::launch() const {
  if (kernel_ >= kernels_.size()) {
    throw InputError(fmt::format("there is no kernel {}; {} have been added", kernel_, kernels_.size()));
  }
  // What is too large stays too large, and is refused with the launch.
  const auto cut = [](std::uint64_t value) { return static_cast<std::uint32_t>(std::min<std::uint64_t>(value, ~0U)); };
  const auto size = [&](const Triple& words) {
    return ptx::Dim3{std::max(1U, cut(words[0])), std::max(1U, cut(words[1])), std::max(1U, cut(words[2]))};
  };
  const auto& kernel = kernels_[kernel_];
  const auto all = std::as_bytes(std::span(parameters_));
  const auto used = all.first(std::min<std::size_t>(all.size(), kernel->parameter_size.count()));
  return {kernel,
          size(grid_),
          size(block_),
          size(cluster_),
          Bytes{shared_},
          cut(registers_),
          {used.begin(), used.end()},
          cluster_ != Triple{}};
}

}  // namespace systole
