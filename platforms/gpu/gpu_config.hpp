#pragma once

#include <systole/cache/l2_config.hpp>
#include <systole/config/description.hpp>
#include <systole/config/schema.hpp>
#include <systole/dram/dram_config.hpp>
#include <systole/link/link_config.hpp>
#include <systole/numerics/data_type.hpp>
#include <systole/sm/sm_config.hpp>
#include <vector>

namespace systole {

inline constexpr unsigned kMostSms = 1024;

/// What it costs to start work. Each runs from the end of what the work waits for to its first instruction or byte.
struct LaunchCosts {
  Cycles stream{};
  Cycles graph{};
  Cycles programmatic{};  ///< From the moment that the kernel before allows it.
  Cycles copy{};
  Cycles collective{};
  Cycles bulk_setup{};  ///< What a library of collectives adds to that, to prepare its rings or the switch for bulk.
};

/// The links between one GPU and a switch.
struct GpuLinks {
  Bandwidth bandwidth{};  ///< Of them all, each way. 0 if there are none.
  Cycles latency{};       ///< From one GPU to another.
  Bytes packet{};         ///< The most that one carries.
  Bytes overhead{};       ///< Of each packet. A request to read has only this.
};

/// Which GPUs there are, and what joins them.
struct ClusterConfig {
  static constexpr unsigned kMostGpus = 576;

  std::vector<unsigned> chip_of_rank{0};  ///< Each of the chips once.
  unsigned domain = 8;                    ///< So many chips in a row share an NVSwitch.
  bool switch_reduces = false;
  GpuLinks nvlink{};
  GpuLinks infiniband{};

  unsigned slow_chip = 0;
  double slowdown = 1;  ///< What divides the bandwidth of that one's NVLinks.
  Cycles jitter{};      ///< See Network::set_jitter.
  std::uint64_t seed = 0;

  unsigned gpus() const { return static_cast<unsigned>(chip_of_rank.size()); }
  unsigned domain_of(unsigned rank) const { return chip_of_rank[rank] / domain; }
};

struct GpuConfig {
  unsigned sm_count = 132;
  SmConfig sm{};  ///< Its clock is the whole chip's.
  L2Config l2{};
  DramConfig hbm{};
  LinkConfig pcie{};
  LaunchCosts launch{};
  bool sampling = true;                        ///< Whether a long timing-only run may be sampled.
  std::uint64_t sampling_budget = 20'000'000;  ///< About how many warp instructions of a kernel it then simulates.
  ClusterConfig cluster{};
};

Schema gpu_schema();
GpuConfig gpu_config(const Description& description);

/// Operations a second, two for each multiply-add: of the tensor cores, or for f32 of the f32 lanes.
double nominal_peak(const GpuConfig& config, DataType type);

}  // namespace systole
