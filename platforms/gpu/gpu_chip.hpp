#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <systole/base/platform.hpp>
#include <systole/gpu/cluster/gpu_fabric.hpp>
#include <systole/gpu/gpu_config.hpp>
#include <systole/gpu/stream_command.hpp>
#include <systole/hal/gpu_registers.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/sm/power_domain.hpp>
#include <vector>

namespace systole {

class BlockScheduler;
class DeviceMemory;
class Sm;

/// Of an SM's registers.
constexpr Address sm_address(unsigned sm) { return hal::map::kRegisters + 0x10'0000 + sm * hal::gpu::kSpan; }

/// SMs, a crossbar, L2 and DRAM, behind a block scheduler, with copy engines over PCIe. The scheduler's registers are
/// at hal::map::kControl.
class GpuChip : public Platform {
 public:
  using Config = GpuConfig;

  OptionalOut<bool> irq;  ///< The block scheduler's.
  OptionalIn<bool> reset;

  /// With a port, it is part of a GpuCluster.
  GpuChip(const sc_core::sc_module_name& name, const Config& config, SharedClock clock = {},
          GpuFabric::Port* port = nullptr);
  ~GpuChip() override;

  /// Once any buffer is declared, a kernel's access outside all of them is a fault that names the nearest. In a
  /// timing-only run, only a `known` buffer has values.
  void declare_buffer(std::string buffer_name, AddressRange range, bool known);

  /// Makes a kernel available to the launch registers, under the number returned.
  std::size_t add_kernel(std::shared_ptr<const ptx::Kernel> kernel);

  /// Queues a command, and returns its number. Throws InputError if the chip would refuse it.
  std::size_t submit(StreamCommand command);
  const CommandOutcome& outcome(std::size_t command) const;

  /// Frees the memory that a finished command's profile takes.
  void drop_profile(std::size_t command);

  /// From now on, a kernel on either GPU may take the record of a like one on the other.
  void share_records(const GpuChip& other);

  /// In device memory. Nothing if a timing-only run has no value for it.
  std::optional<std::byte> byte_at(Address address);

  /// Gives a command one of the signals that it waits for, in that cycle.
  void signal(std::size_t command, Cycles at);

  /// Receives what kernels print.
  void on_print(const std::function<void(std::string_view)>& print);

  /// SMs run a little ahead of the simulation. This keeps them from passing a cycle at which the host will stop it.
  void stop_at(Cycles cycle);

  /// Warp instructions that were really simulated.
  std::uint64_t simulated_instructions() const;

 private:
  template <class Module, class... Arguments>
  Module& add(const std::string& name, Arguments&&... arguments);
  void join_cluster(GpuFabric::Port& port);

  std::vector<std::unique_ptr<sc_core::sc_module>> modules_;
  std::unique_ptr<DeviceMemory> memory_;
  std::unique_ptr<sm::PowerDomain> power_;
  std::vector<Sm*> sms_;
  BlockScheduler* scheduler_ = nullptr;
};

}  // namespace systole
