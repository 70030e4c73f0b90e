#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/dma/dma_engine.hpp>
#include <systole/dram/dram.hpp>
#include <systole/link/link.hpp>
#include <systole/network/network_link.hpp>
#include <systole/tpu/tpu_chip.hpp>

namespace systole {

template <class Module, class... More>
Module& TpuChip::add(const std::string& name, const typename Module::Config& config, More... more) {
  auto module = std::make_unique<Module>(name.c_str(), config, shared_clock(), more...);
  Module& added = *module;
  modules_.push_back(std::move(module));
  return added;
}

TpuChip::TpuChip(const sc_core::sc_module_name& name, const Config& config, SharedClock clock, const IciAttachment* ici)
    : Platform(name, config.core.clock, std::move(clock)),
      memory("memory"),
      irq("irq"),
      reset("reset"),
      core_irqs_("core_irq"),
      irq_driver_(irq) {
  require(config.cores >= 1 && config.cores <= kMostCores, this->name(), "cores must be from 1 to 16");
  require(config.hbm_shared || config.external_memory || config.hbm.channels % config.cores == 0, this->name(),
          "cores that do not share the HBM must each have the same number of its channels");
  Wiring wiring;
  std::vector<TensorCore*> cores;
  for (unsigned i = 0; i < config.cores; ++i) {
    TensorCoreConfig core = config.core;
    core.direct_memory = !config.external_memory;
    core.scalar.surroundings.core_index = i;
    core.scalar.surroundings.core_count = config.cores;
    cores.push_back(&add<TensorCore>(fmt::format("core{}", i), core, ici));
    wiring.targets.push_back(
        {&cores.back()->registers,
         {core_address(i, hal::map::kRegisters), Bytes{hal::map::kVmem - hal::map::kRegisters} + core.vmem.size}});
  }
  join_interrupts(cores);
  for (TensorCore* core : cores) {
    core->reset(reset);
    if (config.external_memory) {
      wiring.initiators.emplace_back(&core->memory, hal::map::kHbm);
    }
  }
  if (config.external_memory) {
    wiring.outside = {hal::map::kHbm, config.hbm.size};
  } else {
    add_hbm(config, cores, wiring);
    memory.leave_unused();
  }
  if (config.cmem) {
    SramConfig cmem = *config.cmem;
    cmem.clock = config.core.clock;
    wiring.targets.push_back({&add<Sram>("cmem", cmem).socket, {hal::map::kCmem, cmem.size}});
  }
  if (config.with_host) {
    add_host(config, wiring);
  }
  if (ici != nullptr) {
    add_links(*ici);
  }
  registers.bind(add_router("router", wiring).input(0));
}

void TpuChip::add_links(const IciAttachment& ici) {
  for (std::size_t port = 0; port < ici.links.size(); ++port) {
    if (const auto link = ici.links[port]) {
      modules_.push_back(std::make_unique<NetworkLink>(fmt::format("ici{}", port).c_str(), ici.cores.fabric.network(),
                                                       *link, shared_clock()));
    }
  }
}

Router& TpuChip::add_router(const std::string& name, const Wiring& wiring) {
  Router::Config routes{.clock = clock().frequency(), .inputs = {0}, .outputs = {}};
  for (const auto& [socket, offset] : wiring.initiators) {
    routes.inputs.push_back(offset);
  }
  for (const auto& [socket, window] : wiring.targets) {
    routes.outputs.push_back(window);
  }
  if (wiring.outside) {
    routes.outputs.push_back(*wiring.outside);
  }
  auto& router = add<Router>(name, routes);
  if (wiring.outside) {
    router.output(wiring.targets.size()).bind(memory);
  }
  for (std::size_t i = 0; i < wiring.initiators.size(); ++i) {
    wiring.initiators[i].first->bind(router.input(i + 1));
  }
  for (std::size_t i = 0; i < wiring.targets.size(); ++i) {
    router.output(i).bind(*wiring.targets[i].first);
  }
  return router;
}

void TpuChip::join_interrupts(const std::vector<TensorCore*>& cores) {
  core_irqs_.init(cores.size());
  sc_core::sc_spawn_options options;
  options.spawn_method();
  for (std::size_t i = 0; i < cores.size(); ++i) {
    cores[i]->irq(core_irqs_[i]);
    options.set_sensitivity(&core_irqs_[i]);
  }
  const auto high = [](const sc_core::sc_signal<bool>& line) { return line.read(); };
  sc_core::sc_spawn([this, high] { irq_driver_.set(std::any_of(core_irqs_.begin(), core_irqs_.end(), high)); },
                    "join_irqs", &options);
}

void TpuChip::add_hbm(const Config& config, const std::vector<TensorCore*>& cores, Wiring& wiring) {
  const unsigned shares = config.hbm_shared ? 1 : config.cores;
  Dram::Config share{config.core.clock, config.hbm};
  share.device.channels /= shares;
  share.device.bandwidth = config.hbm.bandwidth / shares;
  auto& first = add<Dram>(shares == 1 ? "hbm" : "hbm0", share);
  wiring.targets.push_back({&first.socket, {hal::map::kHbm, config.hbm.size}});
  for (unsigned i = 0; i < config.cores; ++i) {
    if (i == 0 || config.hbm_shared) {
      wiring.initiators.emplace_back(&cores[i]->memory, hal::map::kHbm);
      continue;
    }
    // This core's own router turns its HBM traffic aside, to its own channels, and passes on the rest.
    auto& own = add<Dram>(fmt::format("hbm{}", i), share);
    own.share_bytes_of(first);
    constexpr Address kBeyond = hal::map::kCmem - hal::map::kHbm;
    auto& router = add<Router>(fmt::format("router{}", i),
                               {.clock = config.core.clock,
                                .inputs = {0},
                                .outputs = {{0, config.hbm.size}, {kBeyond, Bytes{hal::map::kOutsideSpan - kBeyond}}}});
    cores[i]->memory.bind(router.input(0));
    router.output(0).bind(own.socket);
    wiring.initiators.emplace_back(&router.output(1), hal::map::kCmem);
  }
}

void TpuChip::add_host(const Config& config, Wiring& wiring) {
  constexpr Bytes kMemory{hal::map::kHostMemorySpan};
  DmaConfig dma = config.core.dma;
  dma.clock = config.core.clock;
  dma.queue_depth = kMostHostTransfers;
  dma.port.direct = {config.external_memory ? AddressRange{hal::map::kHostMemory, kMemory}
                                            : AddressRange{0, Bytes::max()}};
  LinkConfig pcie = config.pcie;
  pcie.clock = config.core.clock;
  auto& engine = add<DmaEngine>("host_dma", dma);
  engine.reset(reset);
  auto& link = add<Link>("pcie", pcie);
  link.far.bind(add<Sram>("host", {config.core.clock, kMemory}).socket);
  wiring.initiators.emplace_back(&engine.memory, 0);
  wiring.targets.push_back({&engine.registers, {hal::map::kHostDma, Bytes{hal::map::kUnitSpan}}});
  wiring.targets.push_back({&link.near, {hal::map::kHostMemory, kMemory}});
}

}  // namespace systole
