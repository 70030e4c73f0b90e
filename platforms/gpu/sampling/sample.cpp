#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <systole/gpu/sampling/sample.hpp>

namespace systole::sampling {
namespace {

constexpr std::uint64_t kMostClusters = 1U << 24U;
constexpr std::uint64_t kManyWaves = 10;
constexpr std::uint32_t kSteadySteps = 16;
constexpr std::uint32_t kFewestSteps = 8;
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
  const bool fills =
      static_cast<double>(bytes) * static_cast<double>(grid.clusters()) > cache.real() * static_cast<double>(wave_size);
  return fills ? ceil_div(cache.count() * 5 / 4, bytes) : 1;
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

  double of(const Outlook& outlook, const sm::LoopLimits& limits) const {
    if (outlook.path != 0) {
      return per_instruction * static_cast<double>(outlook.path);
    }
    return (once + per_step * std::min(outlook.steps[0], limits[0])) * std::clamp(outlook.steps[1], 1U, limits[1]);
  }

  double per_instruction = 0;
  double per_step = 0;
  double once = 0;
};

double mean_steps(const Sample& sample, std::uint64_t from, std::uint64_t to) {
  const auto steps = std::span(sample.steps).subspan(from, to - from);
  return std::accumulate(steps.begin(), steps.end(), 0.0) / static_cast<double>(steps.size());
}

/// Of these waves, the one whose blocks are nearest to the mean of all.
std::uint64_t typical_wave(const Sample& sample, std::uint64_t from, std::uint64_t to) {
  const double mean = mean_steps(sample, 0, sample.steps.size());
  std::pair<double, std::uint64_t> best(HUGE_VAL, from);
  for (std::uint64_t wave = from; wave < to; ++wave) {
    double distance = 0;
    for (const std::uint32_t steps : std::span(sample.steps).subspan(wave * sample.wave_size, sample.wave_size)) {
      distance += std::abs(steps - mean);
    }
    best = std::min(best, {distance, wave});
  }
  return best.second;
}

/// Where a run of waves from `first` on must end, from `soonest` up to `latest`, to hold blocks of every length that
/// the grid has. If none will do, `soonest`. Of blocks that share data the first miss in L2, so part of a period
/// misleads.
std::uint64_t end_of_period(const Sample& sample, std::uint64_t first, std::uint64_t soonest, std::uint64_t latest) {
  const std::size_t all = std::set(sample.steps.begin(), sample.steps.end()).size();
  for (std::uint64_t end = soonest; end <= latest; ++end) {
    const auto run = std::span(sample.steps).subspan(first * sample.wave_size, (end - first) * sample.wave_size);
    if (std::set(run.begin(), run.end()).size() == all) {
      return end;
    }
  }
  return soonest;
}

/// Keeps the cold waves, `count` waves' worth from between, and the last whole wave; and the partial one, if there are
/// few enough for it to matter.
void keep_waves(Sample& sample, std::uint64_t cold, std::uint64_t count, bool alike) {
  const std::uint64_t size = sample.wave_size;
  const std::uint64_t clusters = sample.steps.size();
  const std::uint64_t whole = clusters / size;
  const auto keep = [&](std::uint64_t from, std::uint64_t to) {
    for (; from < to; ++from) {
      sample.kept.push_back(static_cast<std::uint32_t>(from));
    }
  };
  sample.kept.clear();
  if (cold + count + 1 >= whole) {
    keep(0, clusters);
    sample.steady_from = std::min(cold * size, clusters);
    sample.steady_to = std::max(sample.steady_from, (std::max<std::uint64_t>(whole, 1) - 1) * size);
    return;
  }
  keep(0, cold * size);
  sample.steady_from = sample.kept.size();
  // Neighbours share data, so they stay together: all of them, if the grid's first waves already show much of its
  // variety. Otherwise unlike blocks come from each stretch of it, at places that fall in with no period of its own.
  const auto spread = [&](std::uint64_t first) {
    const auto [least, most] = std::ranges::minmax(std::span(sample.steps).first(first));
    return most - least;
  };
  const bool brief = std::ranges::max(sample.steps) <= kFewestSteps;
  std::uint64_t end = cold + count;
  const std::uint64_t latest = std::min(kManyWaves / 2 + 1, whole - 2);
  while (brief && spread(clusters) > 1 && end < latest && 2 * spread(end * size) < spread(clusters)) {
    ++end;
  }
  end = brief ? end_of_period(sample, cold, end, latest) : end;
  const bool in_one_run = !alike && 2 * spread(end * size) >= spread(clusters) &&
                          2 * mean_steps(sample, cold * size, end * size) >= mean_steps(sample, 0, clusters);
  keep(cold * size, (in_one_run ? end : cold) * size);
  const std::uint64_t run = alike || !brief ? size : ceil_div(size, 3);
  const std::uint64_t runs = in_one_run ? 0 : count * size / run;
  const std::uint64_t between = (whole - 1 - cold) * size;
  for (std::uint64_t i = 0; i < runs; ++i) {
    const std::uint64_t slack = alike ? 0 : between / runs - run;
    const std::uint64_t start = alike ? i * (whole - 1 - cold) / runs * size : i * between / runs;
    const std::uint64_t first = cold * size + start + slack * ((i * 618 + 500) % 1000) / 1000;
    const std::uint64_t chosen = runs == 1 && !alike ? typical_wave(sample, cold, whole - 1) * size : first;
    keep(chosen, chosen + run);
  }
  sample.steady_to = sample.kept.size();
  keep((whole - 1) * size, whole < kManyWaves ? clusters : whole * size);
}

std::optional<std::vector<Outlook>> explore_all(Scout& scout, const sm::Grid& grid) {
  std::vector<Outlook> outlooks;
  for (std::uint64_t cluster = 0; cluster < grid.clusters(); ++cluster) {
    const std::optional<Outlook> outlook = scout.explore(grid.position(cluster, 0));
    if (!outlook) {
      return std::nullopt;
    }
    outlooks.push_back(*outlook);
  }
  return outlooks;
}

/// `cost` gives the sample's share of the budget.
template <class Cost>
void shorten_loops(Sample& sample, bool alike, Cost&& cost) {
  // Where blocks are alike, each wave runs at a pace of its own. Otherwise the steady ones set the pace for all.
  const bool uniform = alike || sample.steady_from == sample.steady_to;
  for (std::uint32_t steps = std::ranges::max(sample.steps);; steps -= steps / 8) {
    sample.steady_limits = {std::max(steps, kSteadySteps), kOuterSteps};
    sample.other_limits = {uniform ? sample.steady_limits[0] : kFewestSteps, kOuterSteps};
    if (steps <= kSteadySteps || cost() <= 1) {
      break;
    }
  }
  while (!alike && cost() > 2 && sample.steady_limits[0] > kFewestSteps) {
    sample.other_limits[0] = std::min(sample.other_limits[0], --sample.steady_limits[0]);
  }
}

}  // namespace

std::optional<Sample> sample_in_step(const sm::Grid& grid, std::uint64_t wave_size) {
  if (grid.clusters() > kMostClusters) {
    return std::nullopt;
  }
  Sample sample{.wave_size = wave_size, .other_limits = {grid.launch.sampled_steps, ~0U}, .in_step = true};
  sample.steps.resize(grid.clusters());
  sample.kept.resize(grid.clusters());
  std::iota(sample.kept.begin(), sample.kept.end(), 0U);
  return sample;
}

std::optional<Sample> choose_sample(const sm::Grid& grid, DeviceMemory& memory, std::uint64_t wave_size,
                                    const GpuConfig& config) {
  const std::vector<ptx::Instruction>& code = grid.kernel().code.instructions;
  if (grid.clusters() > kMostClusters || std::ranges::any_of(code, involves_others)) {
    return std::nullopt;
  }
  Scout scout(grid, memory);
  const bool marked = scout.marks(0) || scout.marks(1);
  const auto outlooks = marked || grid.clusters() >= 5 * wave_size ? explore_all(scout, grid) : std::nullopt;
  if (!outlooks) {
    return std::nullopt;
  }
  Sample sample{wave_size};
  std::ranges::transform(*outlooks, std::back_inserter(sample.steps), [](const Outlook& its) { return its.steps[0]; });
  const BlockEffort effort(code, grid.needs.warps() * static_cast<unsigned>(grid.launch.cluster.volume()));
  const auto cost = [&] {
    double total = 0;
    for (std::size_t place = 0; place < sample.kept.size(); ++place) {
      total += effort.of((*outlooks)[sample.kept[place]], sample.limits_at(place));
    }
    return total / static_cast<double>(config.sampling_budget);
  };
  const std::uint64_t all = ceil_div(grid.clusters(), wave_size);
  const std::uint64_t cold = waves_to_fill(config.l2.size, grid, wave_size, outlooks->front());
  keep_waves(sample, cold, all, true);
  const double whole_cost = cost();
  if (whole_cost <= 1) {
    return std::nullopt;
  }

  // Blocks can be left out if they are like the others, or differ only in the steps of one loop.
  const bool alike = std::ranges::all_of(std::span(*outlooks).first(all > 1 ? (all - 1) * wave_size : grid.clusters()),
                                         [&](const Outlook& outlook) { return outlook == outlooks->front(); });
  if (alike || (scout.marks(0) && !scout.marks(1))) {
    const std::uint64_t fewest = std::ranges::max(sample.steps) > kFewestSteps ? 1 : 2;
    keep_waves(sample, cold, fewest, alike);
    const double waves = static_cast<double>(cold + fewest + 1) / cost();
    keep_waves(sample, cold, std::max(cold + fewest + 1, static_cast<std::uint64_t>(waves)) - cold - 1, alike);
  }
  if (cost() > 1) {
    shorten_loops(sample, alike, cost);
  }
  return cost() > 0.8 * whole_cost ? std::nullopt : std::optional(sample);
}

}  // namespace systole::sampling
