#pragma once

#include <algorithm>
#include <optional>
#include <systole/gpu/gpu_config.hpp>
#include <systole/gpu/sampling/scout.hpp>
#include <vector>

namespace systole::sampling {

/// The part of a launch that a sampled run simulates: some waves of its clusters, with marked loops cut short.
struct Sample {
  std::uint64_t wave_size = 0;         ///< The clusters that the chip holds at once.
  std::uint64_t clusters = 0;          ///< Of the whole launch.
  std::uint64_t cold_waves = 1;        ///< The first ones, which are all simulated but stand for no others.
  std::vector<std::uint64_t> waves{};  ///< In order. The last whole one is among them.
  std::array<std::uint32_t, sm::kLoopLevels> limits{};
  std::vector<std::uint32_t> steps{};  ///< Of the inner loop, for each cluster of the launch.

  /// How many clusters are simulated, and which one is at each place among them.
  std::uint64_t size() const {
    return (waves.size() - 1) * wave_size + std::min(wave_size, clusters - waves.back() * wave_size);
  }
  std::uint64_t cluster_at(std::uint64_t place) const {
    return waves[place / wave_size] * wave_size + place % wave_size;
  }
};

/// Nothing if the launch takes no more than the budget, or cannot be sampled safely.
std::optional<Sample> choose_sample(const sm::Grid& grid, DeviceMemory& memory, std::uint64_t wave_size,
                                    const GpuConfig& config);

}  // namespace systole::sampling
