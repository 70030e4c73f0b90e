#include <fmt/core.h>

#include <systole/common/errors.hpp>
#include <systole/dma/dma_engine.hpp>
#include <systole/mxu/mxu.hpp>
#include <systole/network/send_queue.hpp>
#include <systole/tpu/tensor_core.hpp>
#include <systole/vpu/vpu.hpp>

namespace systole {
namespace {

// The router's inputs and outputs. In both, the MXUs, the DMA engines, the VPU and any send queues follow, and last
// comes the input from peers.
enum Input : std::size_t { kFromHost, kFromScalar, kFromUnits };
enum Output : std::size_t { kToOutside, kToVmem, kToControl, kToSemaphores, kToDataMemory, kToUnits };

std::vector<unsigned> send_queues(const IciAttachment* ici) {
  std::vector<unsigned> numbers;
  for (unsigned number = 0; ici != nullptr && number <= hal::remote::kSignalQueue; ++number) {
    if (number < ici->config.ports || number == hal::remote::kSignalQueue) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

std::size_t unit_count(const TensorCoreConfig& core, const IciAttachment* ici) {
  return core.mxu_count + core.dma_count + (core.vpu ? 1 : 0) + send_queues(ici).size();
}

Router::Config router_config(const TensorCoreConfig& core, const IciAttachment* ici, const char* name) {
  require(core.mxu_count <= hal::map::kMostMxus, name, "mxu_count must be at most 64");
  require(core.dma_count <= hal::map::kMostDmaEngines, name, "dma_count must be at most 32");
  require(core.vmem.size <= kLargestVmem, name, "vmem.size must be at most 32 GiB");
  constexpr Bytes kUnit{hal::map::kUnitSpan};
  Router::Config config{
      .clock = core.clock,
      .inputs = std::vector<Address>(kFromUnits + unit_count(core, ici) + (ici != nullptr ? 1 : 0)),
      .outputs = {{hal::map::kHbm, Bytes{hal::map::kOutsideSpan}},
                  {hal::map::kVmem, core.vmem.size},
                  {hal::map::kControl, kUnit},
                  {hal::map::kSemaphores, Bytes{hal::map::kSemaphoreSpan}},
                  {hal::map::kDataMemory, core.scalar.data_memory}},
      .latency = core.bus_latency,
  };
  config.inputs[kFromHost] = hal::map::kRegisters;
  for (unsigned i = 0; i < core.mxu_count; ++i) {
    config.outputs.push_back({hal::map::mxu(i), kUnit});
  }
  for (unsigned i = 0; i < core.dma_count; ++i) {
    config.outputs.push_back({hal::map::dma(i), kUnit});
  }
  if (core.vpu) {
    config.outputs.push_back({hal::map::kVpu, kUnit});
  }
  for (const unsigned number : send_queues(ici)) {
    config.outputs.push_back({hal::map::send_queue(number), kUnit});
  }
  return config;
}

/// A unit's config, as wired into this core.
template <class Config>
Config wired(Config config, const TensorCoreConfig& core) {
  config.clock = core.clock;
  if constexpr (requires { config.port; }) {
    config.port.direct = {{0, core.direct_memory ? Bytes::max() : Bytes{hal::map::kHbm}}};
  }
  if constexpr (requires { config.surroundings; }) {
    config.surroundings.mxu_count = core.mxu_count;
    config.surroundings.dma_count = core.dma_count;
    config.surroundings.vmem_size = core.vmem.size;
    config.surroundings.vpu_count = core.vpu ? 1 : 0;
  }
  return config;
}

}  // namespace

TensorCore::TensorCore(const sc_core::sc_module_name& name, const Config& config, SharedClock clock,
                       const IciAttachment* ici)
    : sc_module(name),
      registers("registers"),
      memory("memory"),
      irq("irq"),
      reset("reset"),
      clock_(shared_or_own(std::move(clock), config.clock, this->name())),
      scalar_("scalar", wired(config.scalar, config), clock_),
      semaphores_("semaphores", {config.clock, config.semaphores}, clock_),
      vmem_("vmem", wired(config.vmem, config), clock_),
      router_("router", router_config(config, ici, this->name()), clock_),
      semaphore_irq_("semaphore_irq"),
      unit_irqs_("unit_irq", unit_count(config, ici)) {
  registers.bind(router_.input(kFromHost));
  scalar_.memory.bind(router_.input(kFromScalar));
  router_.output(kToOutside).bind(memory);
  router_.output(kToVmem).bind(vmem_.socket);
  router_.output(kToControl).bind(scalar_.registers);
  router_.output(kToSemaphores).bind(semaphores_.registers);
  router_.output(kToDataMemory).bind(scalar_.data_memory);

  scalar_.irq(irq);
  scalar_.reset(reset);
  scalar_.semaphore_irq(semaphore_irq_);
  semaphores_.irq(semaphore_irq_);
  semaphores_.reset(reset);
  scalar_.depend_on(semaphores_);

  for (unsigned i = 0; i < config.mxu_count; ++i) {
    attach(std::make_unique<Mxu>(fmt::format("mxu{}", i).c_str(), wired(config.mxu, config), clock_));
  }
  for (unsigned i = 0; i < config.dma_count; ++i) {
    attach(std::make_unique<DmaEngine>(fmt::format("dma{}", i).c_str(), wired(config.dma, config), clock_));
  }
  if (config.vpu) {
    attach(std::make_unique<Vpu>("vpu", wired(*config.vpu, config), clock_));
  }
  if (ici != nullptr) {
    join_slice(config, *ici);
  }
  if (config.bus_latency == Cycles{} && !config.scalar.port.bandwidth) {
    const Router::Config routes = router_config(config, ici, this->name());
    for (std::size_t index = 0; index < units_.size(); ++index) {
      scalar_.own_latches(routes.outputs[kToUnits + index].base, *units_[index]);
    }
  }
}

void TensorCore::join_slice(const Config& config, const IciAttachment& ici) {
  SendQueue::Config queue{.startup = ici.config.startup,
                          .queue_depth = ici.config.queue_depth,
                          .port = config.dma.port,
                          .message = ici.config.chunk,
                          .window = ici.config.link.buffer / 2,
                          .self = {config.scalar.surroundings.rank, config.scalar.surroundings.core_index}};
  queue.port.chunk = queue.message;
  for (const unsigned number : send_queues(&ici)) {
    attach(std::make_unique<SendQueue>(fmt::format("send{}", number).c_str(), wired(queue, config), ici.cores, clock_));
  }
  RemotePort& port = remote_port_.emplace("receive", clock_);
  port.memory.bind(router_.input(kFromUnits + units_.size()));
  port.semaphores(semaphores_);
  ici.cores.port_of(queue.self) = &port;
}

void TensorCore::attach(std::unique_ptr<CommandUnit> unit) {
  const std::size_t index = units_.size();
  unit->memory.bind(router_.input(kFromUnits + index));
  router_.output(kToUnits + index).bind(unit->registers);
  unit->semaphores(semaphores_);
  unit->reset(reset);
  unit->irq(unit_irqs_[index]);
  scalar_.unit_irqs(unit_irqs_[index]);
  scalar_.depend_on(*unit);
  units_.push_back(std::move(unit));
}

}  // namespace systole
