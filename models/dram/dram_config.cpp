#include <fmt/core.h>

#include <bit>
#include <string_view>
#include <systole/common/errors.hpp>
#include <systole/dram/dram_config.hpp>
#include <utility>

namespace systole {
namespace {

constexpr std::uint64_t kMostBanks = 256;
constexpr Picoseconds kLongestTiming = 1'000'000_us;

void require_within(std::string_view name, std::uint64_t value, std::uint64_t least, std::uint64_t most,
                    std::string_view unit = "") {
  if (value < least || value > most) {
    throw InputError(fmt::format("{} is {}{}; it must be from {} to {}{}", name, value, unit, least, most, unit));
  }
}

void require_power_of_two(std::string_view name, std::uint64_t value, std::uint64_t least, std::uint64_t most,
                          std::string_view unit = "") {
  if (value < least || value > most || !std::has_single_bit(value)) {
    throw InputError(
        fmt::format("{} is {}{}; it must be a power of two from {} to {}{}", name, value, unit, least, most, unit));
  }
}

}  // namespace

void validate(const DramConfig& config) {
  require_within("size", config.size.count(), 1, (262'144_GiB).count(), " bytes");
  require_within("bandwidth", config.bandwidth.count(), 1'000'000, (1'000'000_GBps).count(), " bytes a second");
  require_within("channels", config.channels, 1, 1024);
  require_power_of_two("ranks", config.ranks, 1, kMostBanks);
  require_power_of_two("bank_groups", config.bank_groups, 1, kMostBanks);
  require_power_of_two("banks", config.banks, 1, kMostBanks);
  require_within("ranks x bank_groups x banks", std::uint64_t{config.ranks} * config.bank_groups * config.banks, 1,
                 kMostBanks);
  require_power_of_two("burst", config.burst.count(), 1, 4096, " bytes");
  require_power_of_two("row_size", config.row_size.count(), config.burst.count(), (1_MiB).count(), " bytes");
  require_within("queue_depth", config.queue_depth, 1, 4096);
  require_within("write_batch", config.write_batch, 1, 4096);
  for (const auto& [name, time] : {std::pair{"latency", config.latency},
                                   {"turnaround", config.turnaround},
                                   {"t_cl", config.t_cl},
                                   {"t_rcd", config.t_rcd},
                                   {"t_rp", config.t_rp},
                                   {"t_ras", config.t_ras},
                                   {"t_wr", config.t_wr},
                                   {"t_rrd_s", config.t_rrd_s},
                                   {"t_rrd_l", config.t_rrd_l},
                                   {"t_faw", config.t_faw},
                                   {"t_rfc", config.t_rfc},
                                   {"t_refi", config.t_refi}}) {
    require_within(name, time.count(), 0, kLongestTiming.count(), " ps");
  }
  const Picoseconds pause = config.t_rp + config.t_rfc + config.t_rcd;
  if (config.t_rfc > 0_ps && config.t_refi < pause * 2) {
    throw InputError(
        fmt::format("t_refi is {} ps, so refresh would take most of the time; it must be at least {} ps, "
                    "twice t_rp + t_rfc + t_rcd",
                    config.t_refi.count(), (pause * 2).count()));
  }
}

}  // namespace systole
