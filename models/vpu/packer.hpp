#pragma once

#include <map>
#include <systole/vpu/schedule.hpp>

namespace systole::vpu {

/// Packs one program for one machine, as a compiler would: anew for each width of tile.
class Packer {
 public:
  /// The config must outlive the packer.
  Packer(Code code, const VpuConfig& config);

  const Code& code() const { return code_; }

  /// Whether the machine has registers enough. Only then may the rest be called.
  bool fits() const { return !rolled_.empty(); }

  /// The fastest packing found. `trips` is at least 1 for each operand that bounds a loop.
  Schedule pack(std::uint64_t groups, const Trips& trips) const;

  /// The cycles of that packing. Only the first call for some `trips` packs.
  Cycles cycles(std::uint64_t groups, const Trips& trips);

  /// What one row group issues.
  PerSlot<std::uint64_t> operations(const Trips& trips) const;

 private:
  std::vector<Schedule> unrolled(const Trips& trips) const;
  std::optional<Schedule> rolled(unsigned jam) const;
  const Schedule& fastest(const std::vector<Schedule>& unrolled, std::uint64_t groups, const Trips& trips) const;

  Code code_;
  const VpuConfig& config_;
  std::vector<PerSlot<std::uint64_t>> section_operations_;
  std::vector<Schedule> rolled_;                    ///< They serve any width.
  std::map<Trips, std::vector<Schedule>> timings_;  ///< Unrolled ones, without their operations.
};

}  // namespace systole::vpu
