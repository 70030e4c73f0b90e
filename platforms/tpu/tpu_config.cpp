#include <fmt/core.h>

#include <algorithm>
#include <systole/base/unit_settings.hpp>
#include <systole/common/errors.hpp>
#include <systole/cost/cost_settings.hpp>
#include <systole/hal/semaphore_registers.hpp>
#include <systole/pod/ici_settings.hpp>
#include <systole/tpu/tpu_config.hpp>

namespace systole {
namespace {

constexpr Bytes kDmaBurst = 4_KiB;

void append(std::vector<Setting>& settings, const std::vector<Setting>& more) {
  settings.insert(settings.end(), more.begin(), more.end());
}

DmaConfig dma_config(const Description& description) {
  const auto window = description.get<Bytes>("dma.window");
  return {
      .startup = cycles_of(description, "dma.startup"),
      .queue_depth = small_count(description, "dma.queue_depth"),
      .port = {.burst = kDmaBurst,
               .outstanding = static_cast<unsigned>(ceil_div(window.count(), kDmaBurst.count())),
               .bandwidth = description.get<Bandwidth>("dma.bandwidth"),
               .chunk = std::min(description.get<Bytes>("chunk"), window)},
  };
}

SramConfig vmem_config(const Description& description) {
  const auto port = description.get<Bytes>("vmem.port_width");
  return {
      .size = description.get<Bytes>("vmem.size"),
      .read_width = port * description.count("vmem.read_ports"),
      .write_width = port * description.count("vmem.write_ports"),
      .latency = description.get<Cycles>("vmem.latency"),
  };
}

std::optional<SramConfig> cmem_config(const Description& description) {
  const auto size = description.get<Bytes>("cmem.size");
  const auto width = description.get<Bytes>("cmem.port_width");
  if (size == Bytes{}) {
    return std::nullopt;
  }
  return SramConfig{
      .size = size, .read_width = width, .write_width = width, .latency = description.get<Cycles>("cmem.latency")};
}

void refuse_contradictions(const Description& description, const TpuConfig& tpu) {
  if (!tpu.hbm_shared && tpu.hbm.channels % tpu.cores != 0) {
    throw InputError(
        fmt::format("{}: hbm.shared is false, but {} cores cannot have equal parts of {} channels; make hbm.channels a "
                    "multiple of cores",
                    description.name, tpu.cores, tpu.hbm.channels));
  }
  if (!tpu.hbm_shared && tpu.hbm.bandwidth < Bandwidth{1'000'000} * tpu.cores) {
    throw InputError(
        fmt::format("{}: hbm.shared is false, so hbm.bandwidth must be at least 1MB/s for each of the {} cores",
                    description.name, tpu.cores));
  }
  if (tpu.resident_activations && tpu.cores > 1) {
    throw InputError(fmt::format("{}: vmem.activations needs a chip of one core, not {}; set it to false",
                                 description.name, tpu.cores));
  }
}

}  // namespace

Schema tpu_schema() {
  std::vector<Setting> settings{
      clock_setting(),
      Setting::count("cores", 1, kMostCores, "TensorCores on a chip"),
      Setting::quantity("launch", 0_us, 10'000_us, "From the host's doorbell to a kernel's first instruction")
          .or_default("300ns"),
      Setting::quantity("chunk", 256_B, 64_MiB,
                        "The most that one request moves. Smaller interleaves more finely; larger simulates faster")
          .or_default("256KiB"),
  };
  append(settings, mxu_settings());
  settings.push_back(Setting::count("mxu.queue_depth", 1, 4096, "Commands that an MXU holds").or_default("8"));
  append(settings, vpu_settings());
  append(
      settings,
      {
          Setting::quantity("vmem.size", 1_KiB, kLargestVmem, "Vector memory in a core"),
          Setting::quantity("vmem.port_width", 1_B, 1_MiB, "What a port moves in a cycle").or_default("4KiB"),
          Setting::count("vmem.read_ports", 1, 16, "Read ports, shared by all units").or_default("3"),
          Setting::count("vmem.write_ports", 1, 16, "Write ports, likewise").or_default("1"),
          Setting::quantity("vmem.latency", 0_cycles, 100'000_cycles, "Added to each access").or_default("8 cycles"),
          Setting::boolean("vmem.activations", "Whether a product's a and c start and end in VMEM, where they fit")
              .or_default("false"),
          Setting::count("dma.count", 1, hal::map::kMostDmaEngines, "DMA engines in a core").or_default("3"),
          Setting::quantity("dma.startup", 0_us, 1000_us, "From taking a descriptor to its first request")
              .or_default("500ns"),
          Setting::quantity("dma.bandwidth", Bandwidth{1'000'000}, 1'000'000_GBps, "The most that one engine copies")
              .or_default("6TB/s"),
          Setting::quantity("dma.window", kDmaBurst, 16_MiB, "What an engine keeps in flight each way, plus a chunk")
              .or_default("512KiB"),
          Setting::count("dma.queue_depth", 1, 4096, "Commands that an engine holds").or_default("8"),
          Setting::quantity("scalar.data_memory", 4_KiB, 64_MiB, "Constants, variables and stack"),
          Setting::quantity("scalar.instruction_memory", 1_KiB, 64_MiB, "Firmware's code").or_default("1MiB"),
          Setting::count("semaphores", 1, hal::semaphores::kMost, "Semaphores in a core").or_default("32"),
          Setting::quantity("bus.latency", 0_cycles, 100'000_cycles, "Added to each access within a core")
              .or_default("0 cycles"),
          Setting::quantity("cmem.size", 0_B, 1024_GiB, "SRAM that a chip's cores share; 0 for none").or_default("0B"),
          Setting::quantity("cmem.port_width", 1_B, 1_MiB, "What it reads in a cycle, and what it writes")
              .or_default("2KiB"),
          Setting::quantity("cmem.latency", 0_cycles, 100'000_cycles, "Added to each access").or_default("50 cycles"),
          Setting::quantity("pcie.bandwidth", Bandwidth{1'000'000}, 100'000_GBps, "To and from the host, each way")
              .or_default("16GB/s"),
          Setting::quantity("pcie.latency", 0_us, 1000_us, "Across the link, one way").or_default("500ns"),
          Setting::boolean("hbm.shared", "Whether the cores share the HBM, or each has its part of the channels")
              .or_default("true"),
      });
  append(settings, hbm_settings());
  append(settings, ici_settings());
  return with_cost_settings({"tpu", settings});
}

TpuConfig tpu_config(const Description& description) {
  TensorCoreConfig core;
  core.clock = description.get<Frequency>("clock");
  core.scalar.instruction_memory = description.get<Bytes>("scalar.instruction_memory");
  core.scalar.data_memory = description.get<Bytes>("scalar.data_memory");
  core.scalar.launch = cycles_of(description, "launch");
  core.dma_count = small_count(description, "dma.count");
  core.dma = dma_config(description);
  core.vmem = vmem_config(description);
  core.semaphores = small_count(description, "semaphores");
  core.bus_latency = description.get<Cycles>("bus.latency");
  core.mxu_count = small_count(description, "mxu.count");
  core.mxu = mxu_config(description);
  core.mxu.queue_depth = small_count(description, "mxu.queue_depth");
  core.mxu.port.chunk = description.get<Bytes>("chunk");
  core.vpu = vpu_config(description);
  if (core.vpu) {
    core.vpu->port.chunk = core.mxu.port.chunk;
  }
  const TpuConfig tpu{
      .cores = small_count(description, "cores"),
      .core = core,
      .hbm = hbm_config(description),
      .cmem = cmem_config(description),
      .hbm_shared = description.boolean("hbm.shared"),
      .resident_activations = description.boolean("vmem.activations"),
      .pcie = {core.clock, description.get<Bandwidth>("pcie.bandwidth"), cycles_of(description, "pcie.latency")},
      .ici = ici_config(description),
  };
  refuse_contradictions(description, tpu);
  return tpu;
}

TpuConfig with_cores(TpuConfig tpu, unsigned cores) {
  if (!tpu.hbm_shared && cores < tpu.cores) {
    tpu.hbm.size = tpu.hbm.size / tpu.cores * cores;
    tpu.hbm.bandwidth = tpu.hbm.bandwidth / tpu.cores * cores;
    tpu.hbm.channels = tpu.hbm.channels / tpu.cores * cores;
  }
  tpu.cores = cores;
  return tpu;
}

}  // namespace systole
