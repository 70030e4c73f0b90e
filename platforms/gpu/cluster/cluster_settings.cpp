#include <fmt/core.h>

#include <systole/base/unit_settings.hpp>
#include <systole/common/errors.hpp>
#include <systole/gpu/cluster/cluster_settings.hpp>
#include <systole/gpu/cluster/gpu_fabric.hpp>

namespace systole {
namespace {

GpuLinks gpu_links(const Description& description, const std::string& group) {
  return {description.get<Bandwidth>(group + ".bandwidth"), cycles_of(description, group + ".latency"),
          description.get<Bytes>(group + ".payload"), description.get<Bytes>(group + ".overhead")};
}

}  // namespace

std::vector<Setting> cluster_settings() {
  constexpr unsigned kMost = ClusterConfig::kMostGpus;
  return {
      Setting::quantity("nvlink.bandwidth", 0_GBps, 100'000_GBps,
                        "Of all a GPU's NVLinks together, each way, overhead included. 0 if it has none")
          .or_default("450GB/s"),
      Setting::quantity("nvlink.latency", 0_us, 1000_us, "From one GPU through the switch to another")
          .or_default("700ns"),
      Setting::quantity("nvlink.payload", 32_B, 1_MiB, "The most data in a packet").or_default("128B"),
      Setting::quantity("nvlink.overhead", 0_B, 4_KiB, "What each packet adds, with its acknowledgement")
          .or_default("32B"),
      Setting::count("nvlink.domain", 1, kMost, "GPUs that share an NVSwitch").or_default("8"),
      Setting::boolean("nvlink.switch_reduces", "Whether the switch multicasts and reduces, for multimem")
          .or_default("true"),
      Setting::count("nvlink.slow_gpu", 0, kMost - 1, "The chip whose NVLinks are slowed").or_default("0"),
      Setting::ratio("nvlink.slowdown", 1, 1000, "What divides their bandwidth").or_default("1"),
      Setting::quantity("nvlink.jitter", 0_us, 1000_us,
                        "For tests: the most that crossing any link takes longer, at random")
          .or_default("0us"),
      Setting::count("nvlink.seed", 0, UINT32_MAX, "Of that").or_default("0"),
      Setting::quantity("infiniband.bandwidth", 0_GBps, 100'000_GBps,
                        "Of a GPU's adapter, each way, overhead included. 0 if it has none")
          .or_default("50GB/s"),
      Setting::quantity("infiniband.latency", 0_us, 1000_us, "From a GPU to one in another domain").or_default("3us"),
      Setting::quantity("infiniband.payload", 32_B, 1_MiB, "The most data in a packet").or_default("4KiB"),
      Setting::quantity("infiniband.overhead", 0_B, 4_KiB, "What each packet adds").or_default("48B"),
  };
}

ClusterConfig cluster_config(const Description& description) {
  return {.domain = small_count(description, "nvlink.domain"),
          .switch_reduces = description.get<bool>("nvlink.switch_reduces"),
          .nvlink = gpu_links(description, "nvlink"),
          .infiniband = gpu_links(description, "infiniband"),
          .slow_chip = small_count(description, "nvlink.slow_gpu"),
          .slowdown = description.ratio("nvlink.slowdown"),
          .jitter = cycles_of(description, "nvlink.jitter"),
          .seed = description.count("nvlink.seed")};
}

GpuConfig on_slice(GpuConfig gpu, const Slice& slice) {
  ClusterConfig& cluster = gpu.cluster;
  require_cluster(cluster, slice.chips());
  if (slice.chips() > 1 && cluster.slow_chip >= slice.chips()) {
    throw InputError(fmt::format("nvlink.slow_gpu is {}, but the slice's chips run from 0 to {}", cluster.slow_chip,
                                 slice.chips() - 1));
  }
  cluster.chip_of_rank.resize(slice.chips());
  for (unsigned rank = 0; rank < slice.chips(); ++rank) {
    cluster.chip_of_rank[rank] = slice.chip_of(rank);
  }
  return gpu;
}

}  // namespace systole
