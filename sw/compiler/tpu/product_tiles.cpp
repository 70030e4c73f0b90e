#include <algorithm>
#include <systole/compiler/tpu/matrices.hpp>
#include <systole/compiler/tpu/product_tiles.hpp>
#include <systole/hal/kernels/matmul_arguments.hpp>

namespace systole::compiler::tpu {
namespace {

/// Cycles charged for each command, so that of two choices that are about as fast the one with fewer commands wins.
constexpr double kCommandPenalty = 25;

/// Likewise, a share of the time that sums take through VMEM, so that they are not stored and added to needlessly.
constexpr double kSumPenalty = 0.1;

/// Small products of a batch share a tile up to this many bytes.
constexpr std::uint64_t kBatchBytes = (2_MiB).count();

class TileChooser {
 public:
  TileChooser(const Emitter& emitter, const ProductFacts& facts)
      : core_(emitter.core()), estimates_(emitter.estimates()), facts_(facts), third_(emitter.room() / 3) {}

  ProductTiles choose() {
    const ArrayConfig& array = core_.mxu.array;
    auto granules = hal::Granules::of(array.rows, array.cols, static_cast<std::uint64_t>(array.dataflow));
    // Tiles smaller than the array are a last resort.
    for (; !best_ && granules.m + granules.n + granules.k > 0;
         granules = {granules.m / 4, granules.n / 4, granules.k / 4}) {
      const auto ns = block_sizes(facts_.n, std::max<std::uint64_t>(granules.n, 1));
      const auto ks = block_sizes(facts_.k, std::max<std::uint64_t>(granules.k, 1));
      for (const std::uint64_t m : block_sizes(facts_.m, std::max<std::uint64_t>(granules.m, 1))) {
        for (const std::uint64_t n : ns) {
          std::ranges::for_each(ks, [&](std::uint64_t k) { consider({m, n, k}); });
        }
      }
    }
    if (!best_) {
      throw NoRoom();
    }
    return *best_;
  }

 private:
  using Side = ProductFacts::Side;

  /// VMEM for each element of an operand's tile.
  std::uint64_t staged(const Side& side) const {
    return (side.off_chip ? side.element : 0) + (side.rearranged ? hal::size_of(facts_.type) : 0);
  }

  double move(const Side& side, std::uint64_t rows, std::uint64_t cols) const {
    const std::uint64_t width = cols * side.element;
    const std::uint64_t stride = std::max(side.stride, width);
    return side.off_chip ? estimates_.copy(rows, width, width == stride) * estimates_.unevenness(width, stride) : 0;
  }

  double fetch(const Side& side, std::uint64_t own, std::uint64_t k) const {
    return side.along_k ? move(side, own, k) : move(side, k, own);
  }

  double rearrange(const Side& side, std::uint64_t elements) const {
    const double bytes = real(elements * sizeof(float));
    return side.rearranged ? estimates_.vmem(bytes, bytes) : 0;
  }

  void consider(const ProductShape& tile) {
    const std::uint64_t bytes = tile.m * tile.k * staged(facts_.a) + tile.k * tile.n * staged(facts_.b) +
                                tile.m * tile.n * (sizeof(float) + (facts_.c.off_chip ? facts_.c.element : 0));
    if (bytes > third_) {
      return;
    }
    const std::uint64_t down = ceil_div(facts_.m, tile.m);
    const std::uint64_t across = ceil_div(facts_.n, tile.n);
    const std::uint64_t deep = ceil_div(facts_.k, tile.k);
    ProductTiles tiles{1, tile};
    if (down * across * deep == 1) {
      tiles.batch =
          std::clamp<std::uint64_t>(std::min(third_, kBatchBytes) / bytes, 1, ceil_div(facts_.batch, facts_.cores));
    }
    const std::uint64_t panel = tile.m * facts_.k * staged(facts_.a);
    tiles.holds_a = across > 1 && panel <= third_;
    tiles.holds_b = down > 1 && facts_.k * facts_.n * staged(facts_.b) + (tiles.holds_a ? panel : 0) <= third_;

    const double count = real(tiles.batch);
    const std::uint64_t results = ceil_div(facts_.batch, tiles.batch) * down * across;
    const double steps = real(ceil_div(results, facts_.cores) * deep);
    const double new_a = tiles.holds_a ? 1 / real(std::min(across, ceil_div(results, facts_.cores))) : 1;
    const double new_b = tiles.holds_b ? 1 / real(ceil_div(down, facts_.cores)) : 1;
    const double a = count * fetch(facts_.a, tile.m, tile.k);
    const double b = count * fetch(facts_.b, tile.n, tile.k);
    const double c = count * move(facts_.c, tile.m, tile.n);
    const double before =
        count * (rearrange(facts_.a, tile.m * tile.k) * new_a + rearrange(facts_.b, tile.k * tile.n) * new_b);
    const double after = count * rearrange(facts_.c, tile.m * tile.n);
    const double sums = count * real(tile.m * tile.n * sizeof(float));
    const MxuSplit split = split_among_mxus(core_, tile, facts_.type, tiles.batch);
    const double step = std::max({split.cycles, a * new_a + b * new_b + c / real(deep),
                                  before + estimates_.vmem(sums, sums) + after / real(deep),
                                  real(split.commands + 2) * estimates_.issue(),
                                  facts_.a.rearranged || facts_.b.rearranged ? 2 * estimates_.copy_latency() : 0});
    const double penalty = real(split.commands + 2) * kCommandPenalty + estimates_.vmem(sums, sums) * kSumPenalty;
    // The first fetch may hide behind the step before, and the last store behind the next.
    const double cycles = steps * (step + penalty) + (a + b + before + split.cycles - step + after + c) / 2;
    if (!best_ || cycles < least_) {
      best_ = tiles;
      least_ = cycles;
    }
  }

  const TensorCoreConfig& core_;
  const Estimates& estimates_;
  const ProductFacts& facts_;
  std::uint64_t third_;  ///< Of the room: one for the tiles in use, one for the next, and one for those that stay.
  std::optional<ProductTiles> best_;
  double least_ = 0;
};

}  // namespace

ProductTiles choose_tiles(const Emitter& emitter, const ProductFacts& facts) {
  return TileChooser(emitter, facts).choose();
}

}  // namespace systole::compiler::tpu
