#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/hal/kernels/gpu_attention_tiles.hpp>
#include <systole/host/attention/gpu_attention_plan.hpp>
#include <systole/host/estimates.hpp>

namespace systole {
namespace {

using Plan = GpuAttentionPlan;

constexpr unsigned kWidestHead = 256;
constexpr unsigned kSwizzledRows = 8;  ///< The swizzle's period, on which each TMA copy starts.
constexpr std::uint64_t kMostSplits = 128;

/// A plan, or why there is none.
struct Attempt {
  std::optional<Plan> plan{};
  std::string obstacle{};
};

class GpuAttentionPlanner {
 public:
  GpuAttentionPlanner(const GpuConfig& gpu, const AttentionProblem& problem)
      : gpu_(gpu), problem_(problem), shape_(problem.shape), kv_heads_(shape_.batch * shape_.kv_heads) {}

  Attempt on_lanes() const {
    using Tile = hal::GeneralAttentionTile;
    Tile tile{static_cast<unsigned>(std::min<std::uint64_t>(round_up(shape_.dim, 4), Tile::kMostWidth))};
    while (tile.width > 4 && blocks_of(tile.shared()) == 0) {
      tile.width -= 4;
    }
    return fitted({.rows = Tile::kRows, .keys = Tile::kKeys, .width = tile.width, .shared = Bytes{tile.shared()}},
                  ceil_div(shape_.group * shape_.q_len, Tile::kRows), 1);
  }

  Attempt on_mma(bool naive) const {
    if (std::string obstacle = tensor_obstacle(); !obstacle.empty()) {
      return {.obstacle = obstacle};
    }
    using Tile = hal::MmaAttentionTile;
    Tile tile{padded_width(), 128};
    // A block has one buffer for K, so it needs another block to work while it waits.
    if (naive || tile.width == kWidestHead || (tile.width == 128 && blocks_of(tile.shared()) < 2)) {
      tile.keys = 64;
    }
    return fitted({.unit = Plan::Unit::kMma,
                   .rows = Tile::kRows,
                   .keys = tile.keys,
                   .width = tile.width,
                   .shared = Bytes{tile.shared()}},
                  ceil_div(shape_.group * shape_.q_len, Tile::kRows), tile.blocks());
  }

  Attempt on_wgmma() const {
    if (gpu_.sm.architecture < 90) {
      return {.obstacle = fmt::format("it needs sm_90, as in the h100, and this GPU is sm_{}", gpu_.sm.architecture)};
    }
    if (std::string obstacle = tensor_obstacle(); !obstacle.empty()) {
      return {.obstacle = obstacle};
    }
    using Tile = hal::WgmmaAttentionTile;
    const Tile tile{padded_width()};
    const bool one_page = problem_.page_size == 0 || problem_.page_size >= shape_.kv_len;
    const auto box_keys = static_cast<unsigned>(one_page ? tile.keys() : std::gcd(problem_.page_size, tile.keys()));
    if (box_keys < kSwizzledRows) {
      return {.obstacle = fmt::format("its TMA copies need a page size that is a multiple of {}, not {}", kSwizzledRows,
                                      problem_.page_size)};
    }
    return fitted({.unit = Plan::Unit::kWgmma,
                   .rows = Tile::kRows,
                   .keys = tile.keys(),
                   .width = tile.width,
                   .shared = Bytes{tile.shared()},
                   .box_keys = box_keys},
                  shape_.group * ceil_div(shape_.q_len, Tile::kRows), 1);
  }

  /// With the best number of splits from `least` up. Each costs partial results in memory, so a grid that fills the
  /// chip gets no more than it must.
  Plan split(Plan plan, std::uint64_t least) const {
    const bool fills_chip = kv_heads_ * plan.tiles >= std::uint64_t{gpu_.sm_count} * plan.resident;
    const std::uint64_t most = fills_chip ? least : std::min(kMostSplits, ceil_div(shape_.kv_len, plan.keys));
    plan.splits = least;
    for (Plan other = plan; other.splits <= most; ++other.splits) {
      plan = cycles(other) < cycles(plan) ? other : plan;
    }
    return plan;
  }

  /// Rough, and only for choosing.
  double cycles(const Plan& plan) const {
    constexpr double kStepsToStartAndEnd = 2;
    constexpr double kWgmmaBusy = 0.85;
    constexpr double kMmaBusy = 0.65;
    const bool wgmma = plan.unit == Plan::Unit::kWgmma;
    const std::uint64_t working_rows = round_up(shape_.group * shape_.q_len, hal::MmaAttentionTile::kWarpRows);
    const std::uint64_t rows = wgmma ? plan.rows : std::min<std::uint64_t>(plan.rows, working_rows);
    const double rate = gpu_.sm.tensor_rate * (wgmma ? kWgmmaBusy : kMmaBusy * gpu_.sm.mma_share);
    const double step = real(2 * rows * plan.keys * plan.width * plan.resident) / rate;
    const std::uint64_t waves =
        ceil_div(kv_heads_ * plan.tiles * plan.splits, std::uint64_t{gpu_.sm_count} * plan.resident);
    return real(waves) * step * (real(ceil_div(shape_.kv_len, plan.keys * plan.splits)) + kStepsToStartAndEnd);
  }

 private:
  std::string tensor_obstacle() const {
    if (hal::size_of(shape_.type) != 2) {
      return fmt::format("the tensor-core kernels take bf16 or f16, not {}", name_of(shape_.type));
    }
    if (shape_.dim % 8 != 0 || shape_.dim > kWidestHead) {
      return fmt::format("the tensor-core kernels take head sizes that are multiples of 8, up to {}, not {}",
                         kWidestHead, shape_.dim);
    }
    return {};
  }

  unsigned padded_width() const {
    return std::max(hal::kPanelColumns, std::bit_ceil(static_cast<unsigned>(shape_.dim)));
  }

  static std::uint64_t allocated(std::uint64_t shared) { return round_up(ptx::kSharedStart + shared, 128); }

  std::uint64_t blocks_of(std::uint64_t shared) const { return gpu_.sm.most_shared.count() / allocated(shared); }

  Attempt fitted(Plan plan, std::uint64_t tiles, unsigned most_resident) const {
    plan.resident = static_cast<unsigned>(std::min<std::uint64_t>(most_resident, blocks_of(plan.shared.count())));
    if (plan.resident == 0) {
      return {.obstacle = fmt::format("a block needs {} of shared memory, and an SM has {}",
                                      approximate_size(real(allocated(plan.shared.count()))),
                                      approximate_size(gpu_.sm.most_shared.real()))};
    }
    plan.tiles = tiles;
    // Half of L2 is left for Q and o, which stream through it.
    const std::uint64_t cached = gpu_.l2.size.count() / 2 / (2 * shape_.kv_len * shape_.token_bytes());
    plan.section = ceil_div(kv_heads_, ceil_div(kv_heads_, std::max<std::uint64_t>(cached, 1)));
    return {plan};
  }

  const GpuConfig& gpu_;
  const AttentionProblem& problem_;
  const hal::AttentionShape& shape_;
  std::uint64_t kv_heads_;  ///< Of all sequences.
};

Plan required(const Attempt& attempt, std::string_view kernel, std::string_view advice) {
  if (!attempt.plan) {
    throw InputError(fmt::format("--kernel {} cannot run this attention: {}; {}", kernel, attempt.obstacle, advice));
  }
  return *attempt.plan;
}

}  // namespace

GpuAttentionPlan plan_gpu_attention(const GpuConfig& gpu, const AttentionProblem& problem, std::string_view kernel) {
  constexpr std::string_view kAdvice = "without --kernel, one that can is chosen";
  const GpuAttentionPlanner planner(gpu, problem);
  const bool naive = kernel == "naive";
  const Attempt mma = planner.on_mma(naive);
  const Attempt wgmma = planner.on_wgmma();
  if (kernel == "mma") {
    return required(mma, kernel, kAdvice);
  }
  if (kernel == "split-kv") {
    return planner.split(required(mma, kernel, kAdvice), 2);
  }
  if (kernel == "wgmma") {
    return required(wgmma, kernel, kAdvice);
  }
  if (kernel == "general" || !mma.plan) {
    Plan plan = required(planner.on_lanes(), "general", "every other kernel needs more");
    plan.naive = naive;
    plan.why_no_tensors = kernel == "general" ? "" : mma.obstacle;
    return plan;
  }
  Plan plan = *mma.plan;
  plan.naive = naive;
  if (naive) {
    return plan;
  }
  plan = planner.split(plan, 1);
  return wgmma.plan && planner.cycles(*wgmma.plan) < planner.cycles(plan) ? *wgmma.plan : plan;
}

}  // namespace systole
