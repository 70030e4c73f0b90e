#pragma once

#include <optional>
#include <systole/config/description.hpp>
#include <systole/dma/dma_config.hpp>
#include <systole/dram/dram_config.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/mxu/mxu_config.hpp>
#include <systole/scalar/scalar_config.hpp>
#include <systole/sram/sram_config.hpp>
#include <systole/vpu/vpu_config.hpp>

namespace systole {

/// The core sets its units' clocks, direct addresses and surroundings, whatever their configs say.
struct TensorCoreConfig {
  Frequency clock = 1_GHz;
  ScalarConfig scalar{};
  unsigned mxu_count = 1;
  MxuConfig mxu{};
  std::optional<VpuConfig> vpu{};
  unsigned dma_count = 3;
  DmaConfig dma{};
  SramConfig vmem{};
  unsigned semaphores = 32;
  Cycles bus_latency{};

  /// Whether all that lies behind the memory socket is wired from Systole's modules. See PortConfig::direct.
  bool direct_memory = false;
};

struct TpuConfig {
  unsigned cores = 1;
  TensorCoreConfig core{};
  DramConfig hbm{};
  std::optional<SramConfig> cmem{};
};

/// Where a chip's register socket shows what one of its cores knows as `address`, be it a register or VMEM.
constexpr Address core_address(unsigned core, Address address) {
  constexpr Address kCoreSpan = 0x10'0000'0000;
  return core * kCoreSpan + (address - hal::map::kRegisters);
}

inline constexpr unsigned kMostCores = 16;
inline constexpr Bytes kLargestVmem = 32_GiB;

Schema tpu_schema();
TpuConfig tpu_config(const Description& description);

}  // namespace systole
