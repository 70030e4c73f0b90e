#pragma once

#include <memory>
#include <systole/bus/router.hpp>
#include <systole/common/command_unit.hpp>
#include <systole/scalar/scalar_core.hpp>
#include <systole/sram/sram.hpp>
#include <systole/sync/semaphore_block.hpp>
#include <systole/tpu/tpu_config.hpp>
#include <vector>

namespace systole {

/// A scalar core, MXUs, a VPU, DMA engines and semaphores around VMEM, at the addresses of hal/memory_map.hpp.
class TensorCore : public sc_core::sc_module {
 public:
  using Config = TensorCoreConfig;

  tlm::tlm_target_socket<> registers;  ///< Offset 0 is hal::map::kRegisters; VMEM follows.
  tlm::tlm_initiator_socket<> memory;  ///< Offset 0 is hal::map::kHbm.
  OptionalOut<bool> irq;               ///< The scalar core's; while no firmware runs, the other units' too.
  OptionalIn<bool> reset;

  TensorCore(const sc_core::sc_module_name& name, const Config& config, SharedClock clock = {});

  ScalarCore& scalar() { return scalar_; }

 private:
  void attach(std::unique_ptr<CommandUnit> unit);

  SharedClock clock_;
  ScalarCore scalar_;
  SemaphoreBlock semaphores_;
  Sram vmem_;
  Router router_;
  std::vector<std::unique_ptr<CommandUnit>> units_;
  sc_core::sc_signal<bool> semaphore_irq_;
  sc_core::sc_vector<sc_core::sc_signal<bool>> unit_irqs_;
};

}  // namespace systole
