#include <fmt/core.h>

#include <systole/bus/router.hpp>
#include <systole/cache/l2_cache.hpp>
#include <systole/common/errors.hpp>
#include <systole/dma/dma_engine.hpp>
#include <systole/dram/dram.hpp>
#include <systole/gpu/block_scheduler.hpp>
#include <systole/gpu/cluster/peer_copier.hpp>
#include <systole/gpu/gpu_chip.hpp>
#include <systole/link/link.hpp>
#include <systole/network/network_link.hpp>
#include <systole/sm/device_memory.hpp>
#include <systole/sm/sm.hpp>
#include <systole/sram/sram.hpp>

namespace systole {
namespace {

template <class Config>
Config at_clock(Config config, Frequency clock) {
  config.clock = clock;
  return config;
}

DmaConfig copy_engine_config(const GpuConfig& config) {
  // A chunk is short beside a kernel's own queues, so that a copy does not hold up its requests to DRAM.
  return {.clock = config.sm.clock,
          .port = {.burst = 4_KiB, .outstanding = 256, .direct = {{0, Bytes::max()}}, .chunk = 64_KiB},
          .values = config.sm.values};
}

}  // namespace

template <class Module, class... Arguments>
Module& GpuChip::add(const std::string& name, Arguments&&... arguments) {
  auto module = std::make_unique<Module>(name.c_str(), std::forward<Arguments>(arguments)..., shared_clock());
  Module& added = *module;
  modules_.push_back(std::move(module));
  return added;
}

GpuChip::GpuChip(const sc_core::sc_module_name& name, const Config& config, SharedClock clock, GpuFabric::Port* port)
    : Platform(name, config.sm.clock, std::move(clock)), irq("irq"), reset("reset") {
  require(config.sm_count >= 1 && config.sm_count <= kMostSms, this->name(), "sm_count must be from 1 to 1024");
  const Frequency frequency = config.sm.clock;
  Router::Config routes{.clock = frequency, .inputs = {0}, .outputs = {}};
  std::vector<InitiatorSocket*> initiators;
  std::vector<TargetSocket*> targets;
  const auto map = [&](TargetSocket& target, Address base, Bytes size) {
    targets.push_back(&target);
    routes.outputs.push_back({base, size});
  };
  const auto wire = [&](ActiveUnit& unit, Address base, std::uint64_t span) {
    initiators.push_back(&unit.memory);
    routes.inputs.push_back(0);
    map(unit.registers, base, Bytes{span});
    unit.reset(reset);
  };

  for (unsigned i = 0; i < config.sm_count; ++i) {
    sms_.push_back(&add<Sm>(fmt::format("sm{}", i), config.sm));
    wire(*sms_.back(), sm_address(i), hal::gpu::kSpan);
  }
  auto& hbm = add<Dram>("hbm", Dram::Config{frequency, config.hbm});
  map(hbm.socket, hal::map::kHbm, config.hbm.size);
  memory_ =
      std::make_unique<DeviceMemory>(hbm.bytes(), AddressRange{hal::map::kHbm, config.hbm.size}, config.sm.values);
  require(config.hbm.size.count() % 512 == 0, this->name(), "the size of device memory must be a multiple of 512");
  auto& l2 = add<L2Cache>("l2", at_clock(config.l2, frequency), config.sm_count, hbm, config.hbm.burst);
  power_ = std::make_unique<sm::PowerDomain>(config.sm_count);
  for (unsigned i = 0; i < config.sm_count; ++i) {
    sms_[i]->attach(*memory_, l2.path(), i, config.sm_count);
    sms_[i]->share_power(*power_);
  }

  scheduler_ = &add<BlockScheduler>("scheduler", config, sms_, std::vector<Unit*>{&hbm, &l2}, *memory_);
  wire(*scheduler_, hal::map::kControl, hal::gpu::kSpan);
  scheduler_->irq(irq);
  for (std::size_t i = 0; i < CopyEngines::kCount; ++i) {
    auto& engine = add<DmaEngine>(fmt::format("copy{}", i), copy_engine_config(config));
    wire(engine, CopyEngines::registers_of(i), hal::map::kUnitSpan);
    engine.observe(scheduler_->copy_engines().observer(i));
  }
  constexpr Bytes kHostMemory{hal::map::kHostMemorySpan};
  auto& link = add<Link>("pcie", at_clock(config.pcie, frequency));
  link.far.bind(add<Sram>("host", SramConfig{frequency, kHostMemory}).socket);
  map(link.near, hal::map::kHostMemory, kHostMemory);
  if (port != nullptr) {
    port->hbm = &hbm;
    port->l2 = &l2.timing();
    join_cluster(*port);
  }

  auto& router = add<Router>("router", routes);
  registers.bind(router.input(0));
  for (std::size_t i = 0; i < initiators.size(); ++i) {
    initiators[i]->bind(router.input(i + 1));
  }
  for (std::size_t i = 0; i < targets.size(); ++i) {
    router.output(i).bind(*targets[i]);
  }
}

void GpuChip::join_cluster(GpuFabric::Port& port) {
  port.memory = memory_.get();
  memory_->join(port);
  auto& copier = add<PeerCopier>("peer_copy", port);
  Network& network = port.fabric().network();
  port.links.push_back(&add<NetworkLink>("nvlink", network, port.nvlink.up));
  if (port.infiniband) {
    port.links.push_back(&add<NetworkLink>("infiniband", network, port.infiniband->up));
  }
  scheduler_->join_cluster(copier, port.links);
}

GpuChip::~GpuChip() = default;

void GpuChip::declare_buffer(std::string buffer_name, AddressRange range, bool known) {
  memory_->declare(std::move(buffer_name), range, known);
}

std::size_t GpuChip::add_kernel(std::shared_ptr<const ptx::Kernel> kernel) {
  return scheduler_->add_kernel(std::move(kernel));
}

std::size_t GpuChip::submit(StreamCommand command) { return scheduler_->submit(std::move(command), clock().now()); }

const CommandOutcome& GpuChip::outcome(std::size_t command) const { return scheduler_->outcome(command); }

void GpuChip::drop_profile(std::size_t command) { scheduler_->drop_profile(command); }

void GpuChip::share_records(const GpuChip& other) { scheduler_->share_records(*other.scheduler_); }

std::optional<std::byte> GpuChip::byte_at(Address address) {
  const DeviceMemory::Buffer* buffer = memory_->find(address, 1);
  return buffer != nullptr && buffer->unknown == 0 ? std::optional(*memory_->at(address)) : std::nullopt;
}

void GpuChip::signal(std::size_t command, Cycles at) { scheduler_->signal(command, at); }

void GpuChip::on_print(const std::function<void(std::string_view)>& print) {
  for (Sm* sm : sms_) {
    sm->on_print(print);
  }
}

void GpuChip::stop_at(Cycles cycle) {
  for (Sm* sm : sms_) {
    sm->stop_at(cycle);
  }
}

std::uint64_t GpuChip::simulated_instructions() const {
  std::uint64_t total = 0;
  for (const Sm* sm : sms_) {
    total += sm->instructions();
  }
  return total;
}

}  // namespace systole
