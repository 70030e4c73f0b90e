#include <fmt/core.h>

#include <systole/common/errors.hpp>
#include <systole/tpu/tpu_chip.hpp>

namespace systole {

TpuChip::TpuChip(const sc_core::sc_module_name& name, const Config& config, SharedClock clock)
    : Platform(name, config.core.clock, std::move(clock)) {
  require(config.cores >= 1 && config.cores <= kMostCores, this->name(), "cores must be from 1 to 16");
  // The host and the HBM come first; then the cores, on both sides.
  Router::Config routes{.clock = config.core.clock, .inputs = {0}, .outputs = {{hal::map::kHbm, config.hbm.size}}};
  for (unsigned i = 0; i < config.cores; ++i) {
    TensorCoreConfig core = config.core;
    core.direct_memory = true;
    core.scalar.surroundings.core_index = i;
    core.scalar.surroundings.core_count = config.cores;
    cores_.push_back(std::make_unique<TensorCore>(fmt::format("core{}", i).c_str(), core, shared_clock()));
    routes.inputs.push_back(hal::map::kHbm);
    routes.outputs.push_back(
        {core_address(i, hal::map::kRegisters), Bytes{hal::map::kVmem - hal::map::kRegisters} + core.vmem.size});
  }
  hbm_ = std::make_unique<Dram>("hbm", Dram::Config{config.core.clock, config.hbm}, shared_clock());
  if (config.cmem) {
    SramConfig cmem = *config.cmem;
    cmem.clock = config.core.clock;
    cmem_ = std::make_unique<Sram>("cmem", cmem, shared_clock());
    routes.outputs.push_back({hal::map::kCmem, cmem.size});
  }
  router_ = std::make_unique<Router>("router", routes, shared_clock());
  registers.bind(router_->input(0));
  router_->output(0).bind(hbm_->socket);
  for (unsigned i = 0; i < config.cores; ++i) {
    cores_[i]->memory.bind(router_->input(i + 1));
    router_->output(i + 1).bind(cores_[i]->registers);
  }
  if (cmem_) {
    router_->output(config.cores + 1).bind(cmem_->socket);
  }
}

}  // namespace systole
