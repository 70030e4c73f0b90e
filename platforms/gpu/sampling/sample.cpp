#include <algorithm>
#include <numeric>
#include <systole/gpu/sampling/sample.hpp>

namespace systole::sampling {
namespace {

constexpr std::uint64_t kMostClusters = 1U << 24U;
constexpr std::uint64_t kManyWaves = 10;
constexpr std::uint32_t kOuterSteps = 3;

/// Blocks that talk through global memory, or to the user, cannot be left out.
bool involves_others(const ptx::Instruction& instruction) {
  const auto global = [](const ptx::Place& place) { return place.space <= ptx::Space::kGlobal; };
  const auto* atomic = std::get_if<ptx::Atomic>(&instruction.action);
  const auto* load = std::get_if<ptx::Load>(&instruction.action);
  return (atomic != nullptr && global(atomic->place)) || (load != nullptr && load->ordered && global(load->place)) ||
         std::holds_alternative<ptx::Print>(instruction.action);
}

/// Writes cost DRAM nothing until L2 is full.
std::uint64_t waves_to_fill(Bytes cache, const sm::Grid& grid, std::uint64_t wave_size, const Outlook& outlook) {
  const std::uint64_t bytes = outlook.bytes * grid.needs.threads * grid.launch.cluster.volume() * wave_size;
  return bytes == 0 ? 1 : ceil_div(cache.count() * 5 / 4, bytes);
}

/// Roughly what it takes the host to simulate an instruction of one warp, in plain instructions.
double effort_of(const ptx::Instruction& instruction) {
  if (std::holds_alternative<ptx::GroupProduct>(instruction.action)) {
    return 4 + instruction.product.shared_bytes / 96.0;  // With the copies that feed it.
  }
  if (std::holds_alternative<ptx::AsyncCopy>(instruction.action)) {
    return 12;
  }
  return instruction.cost.pipe == ptx::Pipe::kLoadStore ? 4 + static_cast<double>(global_bytes(instruction)) : 1;
}

/// The same for a block. It only sets the size of the sample.
struct BlockEffort {
  BlockEffort(std::span<const ptx::Instruction> code, unsigned warps) {
    const auto is_lap = [](const ptx::Instruction& instruction) {
      const auto* lap = std::get_if<ptx::Lap>(&instruction.action);
      return lap != nullptr && lap->level == 0;
    };
    const auto sum = [&](std::span<const ptx::Instruction> part) {
      return warps * std::transform_reduce(part.begin(), part.end(), 0.0, std::plus{}, effort_of);
    };
    per_instruction = sum(code) / static_cast<double>(code.size());
    once = sum(code);
    std::size_t covered = 0;
    for (std::size_t last = 0; last < code.size(); ++last) {
      const auto* branch = std::get_if<ptx::Branch>(&code[last].action);
      if (branch != nullptr && branch->target <= last && branch->target >= covered) {
        const auto loop = code.subspan(branch->target, last + 1 - branch->target);
        if (const auto laps = std::ranges::count_if(loop, is_lap); laps != 0) {
          per_step = std::max(per_step, sum(loop) / static_cast<double>(laps));
          once -= sum(loop);
          covered = last + 1;
        }
      }
    }
  }

  double of(const Outlook& outlook, const std::array<std::uint32_t, sm::kLoopLevels>& limits) const {
    if (outlook.path != 0) {
      return per_instruction * static_cast<double>(outlook.path);
    }
    return (once + per_step * std::min(outlook.steps[0], limits[0])) * std::clamp(outlook.steps[1], 1U, limits[1]);
  }

  double per_instruction = 0;
  double per_step = 0;
  double once = 0;
};

/// The cold waves, `count` more that are spread evenly from the next to the last whole one, and a partial one if
/// there are few enough for it to matter.
std::vector<std::uint64_t> spread_waves(const Sample& sample, std::uint64_t count) {
  const std::uint64_t whole = sample.clusters / sample.wave_size;
  std::vector<std::uint64_t> waves(std::min(sample.cold_waves + count, whole));
  for (std::uint64_t i = 1; i < waves.size(); ++i) {
    const std::uint64_t cold = std::min(i, sample.cold_waves);
    waves[i] = waves.size() == whole ? i : cold + (i - cold) * (whole - 1 - cold) / (count - 1);
  }
  if (sample.clusters % sample.wave_size != 0 && (whole < kManyWaves || waves.size() == whole)) {
    waves.push_back(whole);
  }
  return waves;
}

}  // namespace

std::optional<Sample> choose_sample(const sm::Grid& grid, DeviceMemory& memory, std::uint64_t wave_size,
                                    const GpuConfig& config) {
  const std::vector<ptx::Instruction>& code = grid.kernel().code.instructions;
  if (grid.clusters() > kMostClusters || std::ranges::any_of(code, involves_others)) {
    return std::nullopt;
  }
  Scout scout(grid, memory);
  const bool marked = scout.marks(0) || scout.marks(1);
  if (!marked && grid.clusters() < 5 * wave_size) {
    return std::nullopt;
  }
  std::vector<Outlook> outlooks;
  for (std::uint64_t cluster = 0; cluster < grid.clusters(); ++cluster) {
    const std::optional<Outlook> outlook = scout.explore(grid.position(cluster, 0));
    if (!outlook) {
      return std::nullopt;
    }
    outlooks.push_back(*outlook);
  }

  const BlockEffort effort(code, grid.needs.warps() * static_cast<unsigned>(grid.launch.cluster.volume()));
  Sample sample{wave_size, grid.clusters(), waves_to_fill(config.l2.size, grid, wave_size, outlooks.front())};
  const auto cost = [&] {
    double total = 0;
    for (std::uint64_t place = 0; place < sample.size(); ++place) {
      total += effort.of(outlooks[sample.cluster_at(place)], sample.limits);
    }
    return total / static_cast<double>(config.sampling_budget);
  };
  const std::uint64_t all = ceil_div(sample.clusters, wave_size);
  sample.limits = {~0U, ~0U};
  sample.waves = spread_waves(sample, all);
  const double whole_cost = cost();
  if (whole_cost <= 1) {
    return std::nullopt;
  }

  // Waves can be left out if their blocks are like the others, or differ only in the steps of one loop.
  const std::span body = std::span(outlooks).first((all - 1) * wave_size);
  const bool alike = std::ranges::all_of(body, [&](const Outlook& outlook) { return outlook == outlooks.front(); });
  const std::uint64_t fewest = alike || (scout.marks(0) && !scout.marks(1)) ? (marked ? 2 : 3) : all;
  sample.waves = spread_waves(sample, fewest);
  if (cost() > 1) {
    sample.limits = {std::ranges::max(outlooks, {}, [](const Outlook& its) { return its.steps[0]; }).steps[0],
                     kOuterSteps};
    // Blocks that differ, as causal attention's do, have long steps and shallow pipelines.
    const std::uint32_t fewest_steps = alike ? 16 : 8;
    while (cost() > 1 && sample.limits[0] > fewest_steps) {
      sample.limits[0] = std::max(fewest_steps, sample.limits[0] - sample.limits[0] / 8);
    }
  } else {
    sample.waves =
        spread_waves(sample, std::max(fewest, static_cast<std::uint64_t>(static_cast<double>(fewest) / cost())));
  }
  if (cost() > 0.8 * whole_cost) {
    return std::nullopt;
  }
  std::ranges::transform(outlooks, std::back_inserter(sample.steps), [](const Outlook& its) { return its.steps[0]; });
  return sample;
}

}  // namespace systole::sampling
