#include <fmt/core.h>

#include <algorithm>
#include <systole/base/member_settings.hpp>
#include <systole/base/unit_settings.hpp>
#include <systole/common/errors.hpp>
#include <systole/cost/cost_settings.hpp>
#include <systole/gpu/cluster/cluster_settings.hpp>
#include <systole/gpu/gpu_config.hpp>

namespace systole {
namespace {

template <class T>
using SmSetting = MemberSetting<SmConfig, T>;

constexpr SmSetting<unsigned> kSmCounts[] = {
    {"sm.architecture", &SmConfig::architecture, 80, 90, "The compute capability, which decides what PTX it runs"},
    {"sm.warps", &SmConfig::warps, 1, 256, "Warps that an SM holds"},
    {"sm.blocks", &SmConfig::blocks, 1, 256, "Blocks that it holds"},
    {"sm.registers", &SmConfig::registers, 1024, 1U << 22U, "Its 32-bit registers"},
    {"sm.float_lanes", &SmConfig::float_lanes, 1, 128, "f32 operations of an SM in a cycle"},
    {"sm.integer_lanes", &SmConfig::integer_lanes, 1, 128, "Integer and logic operations, likewise"},
    {"sm.half_lanes", &SmConfig::half_lanes, 1, 128, "Operations on pairs of f16 or bf16, likewise"},
    {"sm.double_lanes", &SmConfig::double_lanes, 1, 128, "f64 operations, likewise"},
    {"sm.special_lanes", &SmConfig::special_lanes, 1, 128, "Transcendentals and conversions, likewise"},
    {"sm.requests", &SmConfig::requests, 1, 65536, "Lines that may be on their way between an SM and L2"},
    {"tensor.rate", &SmConfig::tensor_rate, 16, 65536, "bf16 multiply-adds of an SM's tensor cores in a cycle"},
    {"tensor.double_rate", &SmConfig::double_tensor_rate, 1, 65536, "Likewise for f64"},
    {"tensor.wgmma_queue", &SmConfig::wgmma_queue, 1, 256, "wgmmas that may wait at a tensor core"},
};

constexpr SmSetting<Bytes> kSmSizes[] = {
    {"sm.l1_size", &SmConfig::l1_size, 1_KiB, 64_MiB, "L1 and shared memory together"},
    {"sm.most_shared", &SmConfig::most_shared, 1_KiB, 8_MiB, "How much of that may be shared memory"},
};

constexpr Cycles kLongest{100'000};
constexpr SmSetting<Cycles> kSmLatencies[] = {
    {"latency.alu", &SmConfig::alu_latency, 1_cycles, kLongest, "From f32 or integer arithmetic to what depends on it"},
    {"latency.double", &SmConfig::double_latency, 1_cycles, kLongest, "Likewise for f64"},
    {"latency.special", &SmConfig::special_latency, 1_cycles, kLongest, "Likewise for transcendentals"},
    {"latency.mma", &SmConfig::mma_latency, 1_cycles, kLongest, "Likewise for mma.sync m16n8k16"},
    {"latency.wgmma", &SmConfig::wgmma_latency, 0_cycles, kLongest, "From a wgmma leaving the tensor core to its wait"},
    {"latency.branch", &SmConfig::branch_latency, 1_cycles, kLongest, "From a taken branch to its target"},
    {"latency.barrier", &SmConfig::barrier_latency, 1_cycles, kLongest, "From a barrier's last arrival to its release"},
    {"latency.fence", &SmConfig::fence_latency, 0_cycles, kLongest, "Of a fence that reaches beyond the block"},
    {"latency.shared", &SmConfig::shared_latency, 1_cycles, kLongest, "Of a load from shared memory"},
    {"latency.l1", &SmConfig::l1_latency, 1_cycles, kLongest, "Of a load that hits L1"},
    {"latency.tma", &SmConfig::tma_latency, 0_cycles, kLongest, "What a bulk copy takes beyond a plain load"},
    {"latency.cluster", &SmConfig::cluster_latency, 1_cycles, kLongest, "Of a load from another SM's shared memory"},
    {"latency.block", &SmConfig::block_latency, 0_cycles, kLongest,
     "From an SM getting a block to its first instruction"},
    {"quantum", &SmConfig::quantum, 1_cycles, 1000_cycles,
     "How far SMs may drift apart. Smaller interleaves more finely; larger simulates faster"},
};

SmConfig sm_config(const Description& description) {
  SmConfig sm{.clock = description.get<Frequency>("clock"),
              .mma_share = description.ratio("tensor.mma_share"),
              .tensor_slowdown = description.ratio("power.tensor_slowdown"),
              .power_onset = cycles_of(description, "power.onset")};
  read_members(kSmCounts, description, sm);
  read_members(kSmSizes, description, sm);
  read_members(kSmLatencies, description, sm);
  return sm;
}

void refuse_contradictions(const Description& description, const GpuConfig& gpu) {
  const auto check = [&](bool holds, std::string_view key, std::string_view rule) {
    require(holds, description.entry(key).origin, fmt::format("{} {}", key, rule));
  };
  check(gpu.sm.l1_size >= gpu.sm.most_shared, "sm.l1_size",
        "includes shared memory, so it must be at least sm.most_shared");
  check(description.get<Cycles>("latency.l2") > gpu.sm.l1_latency, "latency.l2", "must be more than latency.l1");
  check(gpu.l2.size.count() >= std::uint64_t{128} * gpu.l2.ways, "l2.size", "must hold l2.ways lines of 128 bytes");
  check(gpu.hbm.size.count() % 512 == 0, "hbm.size", "must be a multiple of 512 bytes");
}

}  // namespace

Schema gpu_schema() {
  std::vector<Setting> settings{clock_setting(), Setting::count("sm.count", 1, kMostSms, "SMs on a chip")};
  declare_members(kSmCounts, settings);
  declare_members(kSmSizes, settings);
  declare_members(kSmLatencies, settings);
  const Bandwidth slowest{1'000'000};
  settings.insert(
      settings.end(),
      {
          Setting::quantity("latency.l2", 2_cycles, kLongest, "Of a load that hits L2").or_default("280 cycles"),
          Setting::ratio("tensor.mma_share", 0.01, 1, "The share of those rates that mma.sync reaches").or_default("1"),
          Setting::ratio("power.tensor_slowdown", 0, 10,
                         "How much longer the SMs' cycles get, as the clock falls, with all tensor cores busy")
              .or_default("0"),
          Setting::quantity("power.onset", 0_us, 1'000'000_us, "How long a kernel runs before that").or_default("0us"),
          Setting::quantity("l2.size", 1_KiB, 4_GiB, "The L2 cache"),
          Setting::quantity("l2.bandwidth", slowest, 1'000'000_GBps, "Of all its slices together"),
          Setting::count("l2.slices", 1, 4096, "Slices, among which lines are spread").or_default("80"),
          Setting::count("l2.ways", 1, 64, "Lines in a set").or_default("16"),
          Setting::quantity("l2.port_width", 1_B, 4_KiB, "What an SM's crossbar port carries each way in a cycle")
              .or_default("64B"),
          Setting::boolean("l2.merges_reads", "Whether reads of a line that is on its way share one turn at its slice")
              .or_default("false"),
          Setting::quantity("launch.stream", 0_us, 10'000_us,
                            "From a stream being ready to a kernel's first instruction")
              .or_default("2.4us"),
          Setting::quantity("launch.graph", 0_us, 10'000_us, "Likewise in a graph").or_default("1.3us"),
          Setting::quantity("launch.programmatic", 0_us, 10'000_us, "Likewise from the kernel before allowing it")
              .or_default("1us"),
          Setting::quantity("launch.copy", 0_us, 10'000_us, "From a stream being ready to a copy's first request")
              .or_default("2us"),
          Setting::quantity("launch.collective", 0_us, 10'000_us, "Likewise to a collective's first instruction")
              .or_default("3.2us"),
          Setting::quantity("launch.bulk_setup", 0_us, 10'000_us, "What the ring and in-switch kernels add to that")
              .or_default("0us"),
          Setting::count("sampling_budget", 1000, 1ULL << 50U,
                         "About how many warp instructions of a long kernel a timing-only run simulates")
              .or_default(std::to_string(GpuConfig{}.sampling_budget)),
          Setting::quantity("pcie.bandwidth", slowest, 100'000_GBps, "To and from the host, each way")
              .or_default("31GB/s"),
          Setting::quantity("pcie.latency", 0_us, 1000_us, "Across the link, one way").or_default("500ns"),
      });
  for (const std::vector<Setting>& more : {hbm_settings(), cluster_settings()}) {
    settings.insert(settings.end(), more.begin(), more.end());
  }
  // A description shows each group once.
  std::vector<Setting> grouped;
  for (const Setting& setting : settings) {
    const auto group_of = [](const Setting& its) { return its.key.substr(0, its.key.find('.')); };
    const auto last = std::ranges::find(grouped.rbegin(), grouped.rend(), group_of(setting), group_of);
    grouped.insert(last == grouped.rend() ? grouped.end() : last.base(), setting);
  }
  return with_cost_settings({"gpu", grouped});
}

GpuConfig gpu_config(const Description& description) {
  const SmConfig sm = sm_config(description);
  const auto l2_latency = description.get<Cycles>("latency.l2");
  const GpuConfig gpu{
      .sm_count = small_count(description, "sm.count"),
      .sm = sm,
      .l2 = {.clock = sm.clock,
             .size = description.get<Bytes>("l2.size"),
             .slices = small_count(description, "l2.slices"),
             .ways = small_count(description, "l2.ways"),
             .bandwidth = description.get<Bandwidth>("l2.bandwidth"),
             .port_width = description.get<Bytes>("l2.port_width"),
             .latency = l2_latency - std::min(l2_latency, sm.l1_latency),
             .merges_reads = description.boolean("l2.merges_reads")},
      .hbm = hbm_config(description),
      .pcie = {sm.clock, description.get<Bandwidth>("pcie.bandwidth"), cycles_of(description, "pcie.latency")},
      .launch = {cycles_of(description, "launch.stream"), cycles_of(description, "launch.graph"),
                 cycles_of(description, "launch.programmatic"), cycles_of(description, "launch.copy"),
                 cycles_of(description, "launch.collective"), cycles_of(description, "launch.bulk_setup")},
      .sampling_budget = description.count("sampling_budget"),
      .cluster = cluster_config(description),
  };
  refuse_contradictions(description, gpu);
  return gpu;
}

double nominal_peak(const GpuConfig& config, DataType type) {
  const SmConfig& sm = config.sm;
  const bool has_fp8 = sm.architecture >= 89;
  double rate = sm.tensor_rate;
  if (type == DataType::kF32) {
    rate = sm.float_lanes;
  } else if (type == DataType::kI8 || (has_fp8 && (type == DataType::kF8E4M3 || type == DataType::kF8E5M2))) {
    rate *= 2;
  }
  return 2 * rate * config.sm_count * sm.clock.real();
}

}  // namespace systole
