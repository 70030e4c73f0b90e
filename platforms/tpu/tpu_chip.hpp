#pragma once

#include <memory>
#include <systole/base/platform.hpp>
#include <systole/bus/router.hpp>
#include <systole/dram/dram.hpp>
#include <systole/tpu/tensor_core.hpp>
#include <systole/tpu/tpu_config.hpp>
#include <vector>

namespace systole {

/// TensorCores and the HBM that they share. Its register socket shows each core at core_address().
class TpuChip : public Platform {
 public:
  using Config = TpuConfig;

  TpuChip(const sc_core::sc_module_name& name, const Config& config, SharedClock clock = {});

 private:
  std::vector<std::unique_ptr<TensorCore>> cores_;
  std::unique_ptr<Dram> hbm_;
  std::unique_ptr<Sram> cmem_;
  std::unique_ptr<Router> router_;
};

}  // namespace systole
