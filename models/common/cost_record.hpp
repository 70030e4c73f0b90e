#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace systole {

/// What a run took: counts of activity times the prices in its platform's description, plus static power.
struct EnergyRecord {
  enum class Kind : std::uint8_t { kArithmetic, kOnChip, kDram, kLinks, kStatic };

  /// One count, over all the units that have the same role.
  struct Activity {
    std::string unit;  ///< Like "mxu" or "hbm".
    std::string name;  ///< Like "multiply_adds".
    Kind kind = Kind::kArithmetic;
    double count = 0;
    std::string price_key;  ///< The setting that prices it.
    double picojoules_each = 0;

    double joules() const { return count * picojoules_each * 1e-12; }
  };

  struct Share {
    std::string name;
    double joules = 0;
  };

  std::vector<Activity> activities{};
  std::vector<double> unit_joules{};  ///< In the order of the run's units; without static power.
  double seconds = 0;
  double static_watts = 0;            ///< Of all the chips.
  std::vector<std::string> fitted{};  ///< The table's settings that are marked so.

  double joules() const;

  /// 0 for a run of no length.
  double mean_watts() const;
  double tflops_per_watt(std::uint64_t flops) const;

  /// Each adds up to joules(), and ends with "static". By kind, none is left out.
  std::vector<Share> by_unit() const;
  std::vector<Share> by_kind() const;
};

/// "arithmetic", "on_chip", "dram", "links" or "static".
std::string_view name_of(EnergyRecord::Kind kind);

/// A first-order estimate of silicon, from assumed figures.
struct AreaRecord {
  struct Part {
    std::string name;  ///< Like "mxu" or "hbm_interface".
    double mm2 = 0;    ///< In one chip.
  };

  std::vector<Part> parts{};
  unsigned chips = 1;

  double chip_mm2() const;
  double mm2() const { return chip_mm2() * chips; }
};

}  // namespace systole
