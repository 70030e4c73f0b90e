#include <fmt/core.h>

#include <systole/base/member_settings.hpp>
#include <systole/base/unit_settings.hpp>
#include <systole/common/errors.hpp>
#include <systole/hal/memory_map.hpp>

namespace systole {
namespace {

template <class T>
using HbmSetting = MemberSetting<DramConfig, T>;

constexpr HbmSetting<unsigned> kHbmCounts[] = {
    {"hbm.channels", &DramConfig::channels, 1, 1024, "Independent channels, which share the bandwidth equally"},
    {"hbm.ranks", &DramConfig::ranks, 1, 8, "Ranks in a channel; a power of two"},
    {"hbm.bank_groups", &DramConfig::bank_groups, 1, 16, "Bank groups in a rank; a power of two"},
    {"hbm.banks", &DramConfig::banks, 1, 64, "Banks in a group; a power of two"},
    {"hbm.queue_depth", &DramConfig::queue_depth, 1, 4096, "Bursts that may wait at a channel"},
    {"hbm.write_batch", &DramConfig::write_batch, 1, 4096,
     "Bursts that a channel writes before it turns back to reading"},
};

constexpr HbmSetting<Bytes> kHbmSizes[] = {
    {"hbm.row_size", &DramConfig::row_size, 64_B, 64_KiB, "One open row of a bank; a power of two"},
    {"hbm.burst", &DramConfig::burst, 8_B, 1_KiB, "The least that a channel moves; a power of two"},
};

constexpr HbmSetting<Picoseconds> kHbmTimes[] = {
    {"hbm.latency", &DramConfig::latency, 0_ns, 100_us, "Controller and interconnect, there and back"},
    {"hbm.turnaround", &DramConfig::turnaround, 0_ns, 10_us, "Idle bus from reading to writing and back"},
    {"hbm.t_cl", &DramConfig::t_cl, 0_ns, 10_us, "From a read to its data"},
    {"hbm.t_rcd", &DramConfig::t_rcd, 0_ns, 10_us, "From an activate to a read or write"},
    {"hbm.t_rp", &DramConfig::t_rp, 0_ns, 10_us, "From a precharge to an activate"},
    {"hbm.t_ras", &DramConfig::t_ras, 0_ns, 10_us, "From an activate to a precharge"},
    {"hbm.t_wr", &DramConfig::t_wr, 0_ns, 10_us, "From a write to a precharge"},
    {"hbm.t_rrd_s", &DramConfig::t_rrd_s, 0_ns, 10_us, "Between activates in a rank"},
    {"hbm.t_rrd_l", &DramConfig::t_rrd_l, 0_ns, 10_us, "Between activates in a bank group"},
    {"hbm.t_faw", &DramConfig::t_faw, 0_ns, 10_us, "A rank takes four activates in this time"},
    {"hbm.t_rfc", &DramConfig::t_rfc, 0_ns, 10_us, "One refresh"},
    {"hbm.t_refi", &DramConfig::t_refi, 100_ns, 1000_us, "From one refresh to the next"},
};

struct VpuSlotSetting {
  std::string_view name;
  VpuSlots VpuConfig::* member;
  std::string_view operations;
};

constexpr VpuSlotSetting kVpuSlots[] = {
    {"alu", &VpuConfig::alu, "Arithmetic operations"},
    {"load", &VpuConfig::load, "Loads"},
    {"store", &VpuConfig::store, "Stores"},
    {"transcendental", &VpuConfig::transcendental, "Exponentials, reciprocals and the like"},
    {"cross_lane", &VpuConfig::cross_lane, "Reductions, rotations, transposes and broadcasts"},
};

}  // namespace

unsigned small_count(const Description& description, std::string_view key) {
  return static_cast<unsigned>(description.count(key));
}

Cycles cycles_of(const Description& description, std::string_view key) {
  return cycle_at(description.get<Picoseconds>(key), description.get<Frequency>("clock"));
}

Setting clock_setting() { return Setting::quantity("clock", 1_MHz, 20_GHz, "The core's clock"); }

std::vector<Setting> mxu_settings() {
  return {
      Setting::count("mxu.count", 1, hal::map::kMostMxus, "MXUs in a core"),
      Setting::count("mxu.rows", 1, kMaxArraySide, "Rows of PEs"),
      Setting::count("mxu.cols", 1, kMaxArraySide, "Columns of PEs"),
      Setting::choice("mxu.dataflow", {"ws", "os", "is"}, "What stays in the PEs: weights, outputs or inputs"),
      Setting::count("mxu.buffers", 1, 2, "With 2, a shadow register in each PE hides the load or the drain"),
      Setting::choice("mxu.fidelity", {"tile", "pe"}, "Simulate a fold at a time, or every PE on every clock")
          .or_default("tile"),
      Setting::count("mxu.bf16_rate", 1, kMaxFoldRate, "Steps streamed in a cycle, for floats").or_default("1"),
      Setting::count("mxu.int8_rate", 0, kMaxFoldRate, "Likewise for i8; with 0 it runs at the bf16 rate")
          .or_default("1"),
      Setting::count("mxu.fp8_rate", 0, kMaxFoldRate, "Likewise for fp8; with 0 it runs at the bf16 rate")
          .or_default("0"),
      Setting::boolean("mxu.floats", "Whether it multiplies floats, or only i8").or_default("true"),
      Setting::count("mxu.load_rate", 1, kMaxFoldRate, "Rows loaded, or drained, in a cycle").or_default("1"),
      Setting::count("mxu.accumulator_rows", 1, 1ULL << 32U, "Sums that the accumulator holds under each column")
          .or_default("1024"),
      Setting::ratio("mxu.sustained", 0.01, 1, "The share of cycles in which an MXU may stream").or_default("1"),
  };
}

MxuConfig mxu_config(const Description& description) {
  const std::string dataflow = description.choice("mxu.dataflow");
  return {
      .clock = description.get<Frequency>("clock"),
      .array =
          {
              .rows = small_count(description, "mxu.rows"),
              .cols = small_count(description, "mxu.cols"),
              .dataflow = dataflow == "ws"   ? Dataflow::kWeightStationary
                          : dataflow == "os" ? Dataflow::kOutputStationary
                                             : Dataflow::kInputStationary,
              .buffers = small_count(description, "mxu.buffers"),
              .load_rate = small_count(description, "mxu.load_rate"),
              .fidelity = description.choice("mxu.fidelity") == "pe" ? Fidelity::kPe : Fidelity::kTile,
          },
      .bf16_rate = small_count(description, "mxu.bf16_rate"),
      .int8_rate = small_count(description, "mxu.int8_rate"),
      .fp8_rate = small_count(description, "mxu.fp8_rate"),
      .floats = description.boolean("mxu.floats"),
      .accumulator_rows = description.count("mxu.accumulator_rows"),
      .sustained = description.ratio("mxu.sustained"),
  };
}

std::vector<Setting> vpu_settings() {
  const VpuConfig usual;
  const auto count = [](std::string_view key, unsigned least, unsigned most, std::string_view about, unsigned value) {
    return Setting::count(key, least, most, about).or_default(std::to_string(value));
  };
  std::vector<Setting> settings{
      count("vpu.count", 0, 1, "VPUs in a core", 1),
      count("vpu.sublanes", 1, 64, "Rows of a vector register", usual.sublanes),
      count("vpu.lanes", 1, 4096, "Columns of a vector register", usual.lanes),
      count("vpu.registers", 4, 1024, "Vector registers", usual.registers),
  };
  for (const auto& row : kVpuSlots) {
    const VpuSlots& slots = usual.*row.member;
    settings.push_back(count(fmt::format("vpu.{}_slots", row.name), 1, 16,
                             fmt::format("{} in a bundle", row.operations), slots.count));
    settings.push_back(Setting::quantity(fmt::format("vpu.{}_latency", row.name), 1_cycles, 256_cycles,
                                         "From one of them to an operation that depends on it")
                           .or_default(to_text(SettingValue{slots.latency})));
  }
  settings.push_back(count("vpu.queue_depth", 1, 4096, "Commands that a VPU holds", usual.queue_depth));
  return settings;
}

std::optional<VpuConfig> vpu_config(const Description& description) {
  if (description.count("vpu.count") == 0) {
    return std::nullopt;
  }
  VpuConfig config{.clock = description.get<Frequency>("clock"),
                   .sublanes = small_count(description, "vpu.sublanes"),
                   .lanes = small_count(description, "vpu.lanes"),
                   .registers = small_count(description, "vpu.registers"),
                   .queue_depth = small_count(description, "vpu.queue_depth")};
  for (const auto& row : kVpuSlots) {
    config.*row.member = {small_count(description, fmt::format("vpu.{}_slots", row.name)),
                          description.get<Cycles>(fmt::format("vpu.{}_latency", row.name))};
  }
  return config;
}

std::vector<Setting> hbm_settings() {
  std::vector<Setting> settings{
      Setting::quantity("hbm.size", 64_KiB, 4096_GiB, "Device memory on a chip"),
      Setting::quantity("hbm.bandwidth", Bandwidth{1'000'000}, 100'000_GBps,
                        "Its peak. This scales the data rate, and leaves latencies as they are"),
      Setting::boolean("hbm.hashing", "Whether high address bits help to choose the channel and the bank")
          .or_default("true"),
  };
  declare_members(kHbmCounts, settings);
  declare_members(kHbmSizes, settings);
  declare_members(kHbmTimes, settings);
  return settings;
}

DramConfig hbm_config(const Description& description) {
  DramConfig config{.size = description.get<Bytes>("hbm.size"),
                    .bandwidth = description.get<Bandwidth>("hbm.bandwidth"),
                    .hashing = description.boolean("hbm.hashing")};
  read_members(kHbmCounts, description, config);
  read_members(kHbmSizes, description, config);
  read_members(kHbmTimes, description, config);
  try {
    validate(config);
  } catch (const InputError& error) {
    const std::string_view text = error.what();
    const std::string key = fmt::format("hbm.{}", text.substr(0, text.find_first_of(" :")));
    throw InputError(
        fmt::format("{}: hbm.{}", description.has(key) ? description.entry(key).origin : description.name, text));
  }
  return config;
}

}  // namespace systole
