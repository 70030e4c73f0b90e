#include <algorithm>
#include <array>
#include <systole/common/cost_record.hpp>

namespace systole {
namespace {

constexpr auto kEnergyKinds = std::to_array<std::string_view>({"arithmetic", "on_chip", "dram", "links", "static"});

}  // namespace

double EnergyRecord::joules() const {
  double total = static_watts * seconds;
  for (const Activity& activity : activities) {
    total += activity.joules();
  }
  return total;
}

double EnergyRecord::mean_watts() const { return seconds > 0 ? joules() / seconds : 0; }

double EnergyRecord::tflops_per_watt(std::uint64_t flops) const {
  return joules() > 0 ? static_cast<double>(flops) * 1e-12 / joules() : 0;
}

std::vector<EnergyRecord::Share> EnergyRecord::by_unit() const {
  std::vector<Share> shares;
  for (const Activity& activity : activities) {
    auto share = std::ranges::find(shares, activity.unit, &Share::name);
    if (share == shares.end()) {
      share = shares.insert(share, {activity.unit, 0});
    }
    share->joules += activity.joules();
  }
  shares.push_back({std::string(name_of(Kind::kStatic)), static_watts * seconds});
  return shares;
}

std::vector<EnergyRecord::Share> EnergyRecord::by_kind() const {
  std::vector<Share> shares;
  shares.reserve(kEnergyKinds.size());
  for (const std::string_view name : kEnergyKinds) {
    shares.push_back({std::string(name), 0});
  }
  for (const Activity& activity : activities) {
    shares[static_cast<std::size_t>(activity.kind)].joules += activity.joules();
  }
  shares.back().joules = static_watts * seconds;
  return shares;
}

std::string_view name_of(EnergyRecord::Kind kind) { return kEnergyKinds.at(static_cast<std::size_t>(kind)); }

double AreaRecord::chip_mm2() const {
  double total = 0;
  for (const Part& part : parts) {
    total += part.mm2;
  }
  return total;
}

}  // namespace systole
