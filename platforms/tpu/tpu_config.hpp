#pragma once

#include <optional>
#include <systole/config/description.hpp>
#include <systole/dma/dma_config.hpp>
#include <systole/dram/dram_config.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/link/link_config.hpp>
#include <systole/mxu/mxu_config.hpp>
#include <systole/pod/ici_config.hpp>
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

  /// Off: each core has an equal share of the HBM's channels and bandwidth to itself. All still see the same bytes, as
  /// if each core's operands had been placed in its share.
  bool hbm_shared = true;

  /// On: the chip has no HBM. The first `hbm.size` bytes behind its memory socket stand in, reached by plain bursts.
  bool external_memory = false;

  /// For planners: activations stay in VMEM where they fit, and device memory is for weights.
  bool resident_activations = false;

  /// Whether to build the host's memory, the link to it, and a DMA engine for the host to drive.
  bool with_host = false;
  LinkConfig pcie{};

  IciConfig ici{};  ///< It matters only in a slice.
};

/// Where a chip's register socket shows what one of its cores knows as `address`, be it a register or VMEM.
constexpr Address core_address(unsigned core, Address address) {
  constexpr Address kCoreSpan = 0x10'0000'0000;
  return core * kCoreSpan + (address - hal::map::kRegisters);
}

inline constexpr unsigned kMostCores = 16;
inline constexpr unsigned kMostHostTransfers = 4096;
inline constexpr Bytes kLargestVmem = 32_GiB;

Schema tpu_schema();

/// Throws InputError, naming the place, if the settings contradict one another.
TpuConfig tpu_config(const Description& description);

/// The chip with only its first `cores` cores, and only the HBM that they reach.
TpuConfig with_cores(TpuConfig tpu, unsigned cores);

}  // namespace systole
