#pragma once

#include <array>
#include <functional>
#include <systole/common/register_bank.hpp>
#include <systole/hal/gpu_registers.hpp>
#include <systole/sm/kernel_launch.hpp>
#include <vector>

namespace systole {

/// The registers that describe a launch, and the kernels that they can name.
class LaunchRegisters {
 public:
  explicit LaunchRegisters(RegisterBank& bank);

  std::size_t add_kernel(std::shared_ptr<const ptx::Kernel> kernel);

  /// Throws InputError if they name no kernel.
  KernelLaunch launch() const;

 private:
  using Triple = std::array<std::uint64_t, 3>;

  std::vector<std::shared_ptr<const ptx::Kernel>> kernels_;
  std::uint64_t kernel_ = 0;
  Triple grid_{};
  Triple block_{};
  Triple cluster_{};
  std::uint64_t shared_ = 0;
  std::uint64_t registers_ = 0;
  std::array<std::uint64_t, hal::gpu::kParameterWords> parameters_{};
};

}  // namespace systole
