#pragma once

#include <memory>
#include <optional>
#include <span>
#include <systole/bus/router.hpp>
#include <systole/common/command_unit.hpp>
#include <systole/network/remote_port.hpp>
#include <systole/scalar/scalar_core.hpp>
#include <systole/sram/sram.hpp>
#include <systole/sync/semaphore_block.hpp>
#include <systole/tpu/tpu_config.hpp>
#include <vector>

namespace systole {

/// What joins a chip to a slice. Its scalar cores' surroundings give its rank.
struct IciAttachment {
  RemoteCores& cores;
  const IciConfig& config;
  std::span<const std::optional<Network::LinkId>> links;  ///< What each port sends on.
};

/// A scalar core, MXUs, a VPU, DMA engines and semaphores around VMEM, at the addresses of hal/memory_map.hpp.
class TensorCore : public sc_core::sc_module {
 public:
  using Config = TensorCoreConfig;

  tlm::tlm_target_socket<> registers;  ///< Offset 0 is hal::map::kRegisters; VMEM follows.
  tlm::tlm_initiator_socket<> memory;  ///< Offset 0 is hal::map::kHbm.
  OptionalOut<bool> irq;               ///< The scalar core's; while no firmware runs, the other units' too.
  OptionalIn<bool> reset;

  /// In a slice it also has send queues, and takes its peers' remote DMAs.
  TensorCore(const sc_core::sc_module_name& name, const Config& config, SharedClock clock = {},
             const IciAttachment* ici = nullptr);

  ScalarCore& scalar() { return scalar_; }

 private:
  void attach(std::unique_ptr<CommandUnit> unit);
  void join_slice(const Config& config, const IciAttachment& ici);

  SharedClock clock_;
  ScalarCore scalar_;
  SemaphoreBlock semaphores_;
  Sram vmem_;
  Router router_;
  std::vector<std::unique_ptr<CommandUnit>> units_;
  std::optional<RemotePort> remote_port_;
  sc_core::sc_signal<bool> semaphore_irq_;
  sc_core::sc_vector<sc_core::sc_signal<bool>> unit_irqs_;
};

}  // namespace systole
