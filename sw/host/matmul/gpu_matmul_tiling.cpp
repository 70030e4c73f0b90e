#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/host/estimates.hpp>
#include <systole/host/matmul/gpu_matmul_tiling.hpp>
#include <systole/sm/kernel_launch.hpp>

namespace systole {
namespace {

namespace tiles = hal::gpu_matmul;
using tiles::Pairing;

constexpr std::uint64_t kMostParts = 65535;  // A grid's height.
constexpr std::uint64_t kMostPartsTried = 64;
constexpr double kSharedBytesPerCycle = 128;

unsigned step_of(DataType type) { return tiles::kStepBytes / static_cast<unsigned>(hal::size_of(type)); }

GpuTile mma_tile(tiles::MmaTile tile, unsigned registers, DataType type) {
  return {.rows = unsigned(tile.rows),
          .columns = unsigned(tile.columns),
          .step = step_of(type),
          .threads = unsigned(tile.threads()),
          .registers = registers,
          .stages = unsigned(tile.stages),
          .shared = Bytes{unsigned(tile.stages * tile.stage_bytes())},
          .shared_reads = tile.threads() / 32.0 * (tile.warp_rows + tile.warp_columns) * tiles::kStepBytes};
}

/// With as many stages as there is room for, and at least the two that it needs.
GpuTile wgmma_tile(tiles::WgmmaTile tile, const SmConfig& sm, DataType type) {
  int stages = tiles::WgmmaTile::kMostStages;
  while (stages > 2 && Bytes{unsigned(tile.shared_bytes(stages)) + ptx::kSharedStart} > sm.most_shared) {
    --stages;
  }
  const int panels = tile.columns / tiles::WgmmaTile::kPanel;
  return {.rows = unsigned(tile.rows),
          .columns = unsigned(tile.columns),
          .step = step_of(type),
          .threads = unsigned(tile.threads()),
          .registers = tile.consumers() == 2 ? 168U : 96U,
          .stages = unsigned(stages),
          .shared = Bytes{unsigned(tile.shared_bytes(stages))},
          .shared_reads = double(tile.columns + panels * tile.rows) * tiles::kStepBytes};
}

GpuTile registers_tile(unsigned rows, unsigned registers) {
  // A warp's loads of a and of b are broadcasts, and take a pass each.
  constexpr double kPassesInStep = 8 * 4 * tiles::kRegistersStep;
  const Bytes padded_tiles = 4_B * 2 * tiles::kRegistersStep * (rows + 4 + 128 + 4);
  return {rows, 128, tiles::kRegistersStep, 256, registers, 2, {}, kPassesInStep * kSharedBytesPerCycle, padded_tiles};
}

std::vector<GpuTile> compiled_tiles(const SmConfig& sm, Rung rung, DataType type) {
#define SYSTOLE_MMA(rows, columns, warp_rows, warp_columns, stages, registers) \
  mma_tile({rows, columns, warp_rows, warp_columns, stages}, registers, type),
#define SYSTOLE_WGMMA(...) wgmma_tile({__VA_ARGS__}, sm, type),
  using Tiles = std::vector<GpuTile>;
  switch (rung) {
    case Rung::kNaive:
      return {{32, 8, tiles::kNaiveStep, 256, 40}};
    case Rung::kCoalesced:
      return {{8, 32, tiles::kNaiveStep, 256, 40}};
    case Rung::kShared:
      return {{32, 32, tiles::kSharedStep, 1024, 32, 2, {}, 0, 4_B * 32 * (32 + 33)}};
    case Rung::kRegisters:
      return type == DataType::kF32 ? Tiles{registers_tile(128, 128), registers_tile(32, 64)}
                                    : Tiles{registers_tile(128, 128)};
    case Rung::kMma:
      return hal::size_of(type) == 2 ? Tiles{SYSTOLE_MMA_TILES(SYSTOLE_MMA)}
                                     : Tiles{SYSTOLE_MMA_TILES_OF_ALL_TYPES(SYSTOLE_MMA)};
    case Rung::kWgmma:
      return hal::is_float(type) ? Tiles{SYSTOLE_WGMMA_TILES(SYSTOLE_WGMMA)}
                                 : Tiles{SYSTOLE_WGMMA_TILES_OF_ALL_TYPES(SYSTOLE_WGMMA)};
  }
#undef SYSTOLE_MMA
#undef SYSTOLE_WGMMA
  return {};
}

unsigned blocks_on_sm(const GpuTile& tile, const SmConfig& sm) {
  return occupancy_of({tile.threads, tile.registers, tile.shared + tile.static_shared}, sm).blocks_per_sm;
}

/// One way to run a product, and roughly how many cycles it takes. That is never reported.
class Candidate {
 public:
  Candidate(const GpuConfig& gpu, const GpuProduct& product, const GpuTile& tile, Pairing pairing, std::uint64_t steps)
      : gpu_(&gpu),
        product_(&product),
        tiling_{
            .tile = tile, .pairing = pairing, .parts = ceil_div(product.shape.k, steps * tile.step), .steps = steps},
        down_(pairing == Pairing::kShareB ? 2 : 1),
        across_(pairing == Pairing::kShareA ? 2 : 1) {
    const std::uint64_t pair = down_ * across_;
    const std::uint64_t rows = ceil_div(product.shape.m, tile.rows * down_);
    const std::uint64_t columns = ceil_div(product.shape.n, tile.columns * across_);
    const std::uint64_t tasks = rows * columns * pair * tiling_.parts * product.batch;
    const bool persistent = product.rung == Rung::kWgmma;
    sms_ = std::min(tasks, gpu.sm_count / pair * pair);
    turns_ = ceil_div(tasks, sms_);
    busy_share_ = real(tasks) / real(turns_ * gpu.sm_count);
    resident_ = persistent ? 1 : std::min<std::uint64_t>(turns_, blocks_on_sm(tile, gpu.sm));
    tiling_.blocks = persistent ? sms_ : rows * columns;

    // The tiles that run together should form a square, and the bands be equally high.
    const double together = real(std::min(sms_ * resident_ / pair, rows * columns));
    const double square = std::sqrt(together * real(tile.columns * across_) / real(tile.rows * down_));
    const double bands = std::clamp(std::round(real(rows) / square), 1.0, real(rows));
    tiling_.group = ceil_div(rows, static_cast<std::uint64_t>(bands));
    patch_rows_ = std::max(real(tiling_.group), together / real(columns)) * real(tile.rows * down_);
    patch_columns_ = together * real(pair) * tile.rows * tile.columns / patch_rows_;
  }

  const GpuTiling& tiling() const { return tiling_; }

  double cycles() const {
    const double cool = main_kernel(1);
    const double hot_share = std::max(0.0, 1 - gpu_->sm.power_onset.real() / cool);
    return std::lerp(cool, main_kernel(hot_stretch()), hot_share) + finish();
  }

 private:
  /// With the SMs' cycles so many times as long. L2 and DRAM keep their speed.
  double main_kernel(double stretch) const {
    return overlapped(real(turns_) * (real(tiling_.steps) * step(stretch) + ends() / real(resident_)), dram());
  }

  double hot_stretch() const {
    const double activity = product_->rung == Rung::kMma ? gpu_->sm.mma_share : 1;
    return product_->rung < Rung::kMma ? 1 : 1 + gpu_->sm.tensor_slowdown * activity * busy_share_;
  }

  /// What two things take that hide one another, though never perfectly: best where the TMA does the fetching.
  double overlapped(double one, double other) const {
    return std::max(one, other) + (product_->rung == Rung::kWgmma ? 0.03 : 0.1) * std::min(one, other);
  }

  double per_cycle(Bandwidth bandwidth) const { return bandwidth.real() / gpu_->sm.clock.real(); }
  double element() const { return real(hal::size_of(product_->type)); }
  double latency() const { return 3 * gpu_->l2.latency.real(); }
  double live_rows() const { return std::min<double>(tiling_.tile.rows, real(product_->shape.m)); }
  double live_columns() const { return std::min<double>(tiling_.tile.columns, real(product_->shape.n)); }
  bool leaves_sums() const { return tiling_.parts > 1 || !product_->stores_c; }

  double multiply_adds_per_cycle() const {
    const SmConfig& sm = gpu_->sm;
    if (product_->rung < Rung::kMma) {
      return sm.float_lanes;
    }
    return sm.tensor_rate * 2 / element() * (product_->rung == Rung::kMma ? sm.mma_share : 1);
  }

  double step(double stretch) const {
    const GpuTile& tile = tiling_.tile;
    const double row_bytes = tile.step * element();
    const double math = double(tile.rows) * tile.columns * tile.step / multiply_adds_per_cycle();
    const double shared = (tile.shared_reads + (tile.rows + tile.columns) * row_bytes) / kSharedBytesPerCycle;
    const double port = (live_rows() + live_columns()) * row_bytes / gpu_->l2.port_width.real();
    const double l2 = real(sms_) * (live_rows() / real(across_) + live_columns() / real(down_)) * row_bytes /
                      per_cycle(gpu_->l2.bandwidth);
    return overlapped(stretch * std::max(math, shared),
                      std::max({port, l2, latency() / real((tile.stages - 1) * resident_)}));
  }

  /// Filling the ring, which a persistent kernel hides, and storing the tile.
  double ends() const {
    const double bytes = live_rows() * live_columns() * (leaves_sums() ? 4 : real(hal::size_of(product_->out_type)));
    const double rate = std::min(gpu_->l2.port_width.real(), per_cycle(gpu_->l2.bandwidth) / real(sms_));
    return bytes / rate + gpu_->l2.latency.real() + (product_->rung == Rung::kWgmma ? 0 : 2 * latency());
  }

  /// Operands that do not stay in L2 are read again for each patch of tiles.
  double dram() const {
    const auto [m, n, k] = std::array{real(product_->shape.m), real(product_->shape.n), real(product_->shape.k)};
    const double once = (m + n) * k * element();
    const double by_patches = m * n * (1 / std::min(patch_rows_, m) + 1 / std::min(patch_columns_, n)) * k * element();
    return real(product_->batch) * (once <= gpu_->l2.size.real() / 2 ? once : by_patches) /
           per_cycle(gpu_->hbm.bandwidth);
  }

  double finish() const {
    if (!leaves_sums()) {
      return 0;
    }
    const double bytes =
        real(product_->batch * product_->shape.m) * real(product_->shape.n) * (4 * real(tiling_.parts) + 2);
    const Bandwidth source = bytes <= gpu_->l2.size.real() / 2 ? gpu_->l2.bandwidth / 2 : gpu_->hbm.bandwidth / 2;
    return gpu_->launch.graph.real() + latency() * (1 + real(tiling_.parts) / 8) + bytes / per_cycle(source);
  }

  const GpuConfig* gpu_;
  const GpuProduct* product_;
  GpuTiling tiling_;
  std::uint64_t down_;  ///< Tiles of a cluster.
  std::uint64_t across_;
  std::uint64_t sms_ = 0;
  std::uint64_t turns_ = 0;     ///< Tasks of the busiest SM.
  std::uint64_t resident_ = 0;  ///< Of those, how many it holds at once.
  double busy_share_ = 0;
  double patch_rows_ = 0;
  double patch_columns_ = 0;
};

std::vector<Pairing> pairings_of(const GpuConfig& gpu, Rung rung, const GpuTile& tile) {
  if (rung != Rung::kWgmma || gpu.sm_count < 2) {
    return {Pairing::kNone};
  }
  if (tile.columns == tiles::WgmmaTile::kPanel) {
    return {Pairing::kNone, Pairing::kShareA};
  }
  return {Pairing::kNone, Pairing::kShareA, Pairing::kShareB};
}

/// The lengths of a part of k that are worth trying, in steps.
std::vector<std::uint64_t> part_lengths(const GpuProduct& product, const GpuTile& tile,
                                        const std::optional<ProductShape>& asked) {
  const std::uint64_t all = ceil_div(product.shape.k, tile.step);
  const bool splits = product.rung >= Rung::kRegisters;
  if (asked) {
    const std::uint64_t steps = std::min(all, ceil_div(asked->k, tile.step));
    const std::uint64_t least = splits ? ceil_div(all, kMostParts) : all;
    require(steps >= least, "--tiles",
            fmt::format("for this product, the {} kernel needs a k of at least {}", name_of(product.rung),
                        std::min(least * tile.step, product.shape.k)));
    return {steps};
  }
  std::vector<std::uint64_t> lengths;
  for (std::uint64_t parts = 1; parts <= (splits ? std::min(all, kMostPartsTried) : 1); ++parts) {
    lengths.push_back(ceil_div(all, parts));
  }
  return lengths;
}

std::vector<GpuTile> allowed_tiles(const GpuConfig& gpu, const GpuProduct& product,
                                   const std::optional<ProductShape>& asked) {
  std::vector<GpuTile> fitting = tiles_on(gpu, product.rung, product.type);
  if (fitting.empty()) {
    const GpuTile least = std::ranges::min(compiled_tiles(gpu.sm, product.rung, product.type), {}, &GpuTile::shared);
    throw InputError(fmt::format(
        "no block of the {} kernel fits these SMs: the smallest has {} threads of {} registers, and {} "
        "bytes of shared memory; try another --kernel",
        name_of(product.rung), least.threads, least.registers, (least.shared + least.static_shared).count()));
  }
  if (!asked) {
    return fitting;
  }
  std::vector<std::string> sizes;
  for (const GpuTile& tile : fitting) {
    if (tile.rows == asked->m && tile.columns == asked->n) {
      return {tile};
    }
    sizes.push_back(fmt::format("{}x{}", tile.rows, tile.columns));
  }
  throw InputError(fmt::format("--tiles: the {} kernel has no {}x{} tile for {} on this GPU; try {}",
                               name_of(product.rung), asked->m, asked->n, name_of(product.type), list_of(sizes)));
}

}  // namespace

std::vector<GpuTile> tiles_on(const GpuConfig& gpu, Rung rung, DataType type) {
  std::vector<GpuTile> all = compiled_tiles(gpu.sm, rung, type);
  std::erase_if(all, [&](const GpuTile& tile) { return blocks_on_sm(tile, gpu.sm) == 0; });
  return all;
}

GpuTiling choose_tiling(const GpuConfig& gpu, const GpuProduct& product, const std::optional<ProductShape>& asked) {
  return best_tiling(gpu, product, allowed_tiles(gpu, product, asked), asked).tiling;
}

RatedTiling best_tiling(const GpuConfig& gpu, const GpuProduct& product, const std::vector<GpuTile>& kernels,
                        const std::optional<ProductShape>& asked) {
  std::vector<Candidate> candidates;
  for (const GpuTile& tile : kernels) {
    for (const std::uint64_t steps : part_lengths(product, tile, asked)) {
      for (const Pairing pairing : pairings_of(gpu, product.rung, tile)) {
        candidates.emplace_back(gpu, product, tile, pairing, steps);
      }
    }
  }
  const Candidate best = std::ranges::min(candidates, {}, &Candidate::cycles);
  return {best.tiling(), best.cycles()};
}

}  // namespace systole
