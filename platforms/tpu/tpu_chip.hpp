#pragma once

#include <memory>
#include <systole/base/platform.hpp>
#include <systole/bus/router.hpp>
#include <systole/tpu/tensor_core.hpp>
#include <systole/tpu/tpu_config.hpp>
#include <vector>

namespace systole {

/// TensorCores with their HBM, and any CMEM and host. Its register socket shows each core at core_address(), and the
/// rest at the addresses of hal/memory_map.hpp.
class TpuChip : public Platform {
 public:
  using Config = TpuConfig;

  /// Bind it if, and only if, the config asks for external memory. Offset 0 is hal::map::kHbm.
  OptionalOuterSocket memory;
  OptionalOut<bool> irq;  ///< High while any core's is.
  OptionalIn<bool> reset;

  TpuChip(const sc_core::sc_module_name& name, const Config& config, SharedClock clock = {},
          const IciAttachment* ici = nullptr);

 private:
  /// What a router is to join.
  struct Wiring {
    std::vector<std::pair<tlm::tlm_initiator_socket<>*, Address>> initiators;
    std::vector<std::pair<tlm::tlm_target_socket<>*, AddressRange>> targets;
    std::optional<AddressRange> outside;  ///< What goes to the memory socket.
  };

  template <class Module, class... More>
  Module& add(const std::string& name, const typename Module::Config& config, More... more);

  /// Input 0 is left for the caller to bind.
  Router& add_router(const std::string& name, const Wiring& wiring);

  void add_hbm(const Config& config, const std::vector<TensorCore*>& cores, Wiring& wiring);
  void add_host(const Config& config, Wiring& wiring);
  void add_links(const IciAttachment& ici);
  void join_interrupts(const std::vector<TensorCore*>& cores);

  std::vector<std::unique_ptr<sc_core::sc_module>> modules_;
  sc_core::sc_vector<sc_core::sc_signal<bool>> core_irqs_;
  InterruptDriver irq_driver_;
};

}  // namespace systole
