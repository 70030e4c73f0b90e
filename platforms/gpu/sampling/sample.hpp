#pragma once

#include <optional>
#include <systole/gpu/gpu_config.hpp>
#include <systole/gpu/sampling/scout.hpp>
#include <vector>

namespace systole::sampling {

/// The part of a launch that a sampled run simulates: its first and last clusters, and some from in between, with
/// marked loops cut short.
struct Sample {
  std::uint64_t wave_size = 0;         ///< The clusters that the chip holds at once.
  std::vector<std::uint32_t> steps{};  ///< Of the inner loop, for each cluster of the launch.
  std::vector<std::uint32_t> kept{};   ///< In order.

  /// The places in `kept` of those that stand for the ones left out. Before them the chip is cold, and after them it
  /// runs out of work.
  std::size_t steady_from = 0;
  std::size_t steady_to = 0;
  sm::LoopLimits steady_limits{~0U, ~0U};
  sm::LoopLimits other_limits{~0U, ~0U};

  bool in_step = false;  ///< All blocks run, and all cut their loops alike.

  bool is_steady(std::size_t place) const { return place >= steady_from && place < steady_to; }
  const sm::LoopLimits& limits_at(std::size_t place) const { return is_steady(place) ? steady_limits : other_limits; }
};

/// Nothing if the launch takes no more than the budget, or cannot be sampled safely.
std::optional<Sample> choose_sample(const sm::Grid& grid, DeviceMemory& memory, std::uint64_t wave_size,
                                    const GpuConfig& config);

/// For a launch with `sampled_steps`.
std::optional<Sample> sample_in_step(const sm::Grid& grid, std::uint64_t wave_size);

}  // namespace systole::sampling
