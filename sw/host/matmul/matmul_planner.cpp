#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <systole/common/errors.hpp>
#include <systole/config/quantity.hpp>
#include <systole/host/estimates.hpp>
#include <systole/host/matmul/matmul_planner.hpp>

namespace systole {
namespace {

using hal::MatmulArguments;
using hal::MxuCommand;

/// Plans this close to the best count as equal, and the one with the fewest steps wins: it simulates fastest.
constexpr double kAsGood = 1.003;

double real(std::uint64_t value) { return static_cast<double>(value); }

hal::Granules granules_of(const MxuConfig& mxu) {
  return hal::Granules::of(mxu.array.rows, mxu.array.cols, static_cast<std::uint64_t>(mxu.array.dataflow));
}

/// `parts` workers sharing c, as a grid with `down` rows.
struct Grid {
  std::uint64_t parts;
  std::uint64_t down;

  static std::vector<Grid> all(std::uint64_t parts) {
    std::vector<Grid> grids;
    for (std::uint64_t down = 1; down <= parts; ++down) {
      if (parts % down == 0) {
        grids.push_back({parts, down});
      }
    }
    return grids;
  }

  ProductShape share(const ProductShape& whole, const hal::Granules& granules) const {
    return {hal::share_of(whole.m, down, granules.m), hal::share_of(whole.n, parts / down, granules.n), whole.k};
  }

  std::uint64_t working(const ProductShape& whole, const hal::Granules& granules) const {
    const ProductShape part = share(whole, granules);
    return ceil_div(whole.m, part.m) * ceil_div(whole.n, part.n);
  }

  MxuCommand part(const MxuCommand& whole, const hal::Granules& granules, std::uint64_t index) const {
    const ProductShape size = share({whole.m, whole.n, whole.k}, granules);
    const hal::Extent m = hal::block_of(whole.m, size.m, index / (parts / down));
    const hal::Extent n = hal::block_of(whole.n, size.n, index % (parts / down));
    MxuCommand result = whole;
    result.m = m.size;
    result.n = n.size;
    result.a = whole.a.from(m.start, 0);
    result.b = whole.transpose_b != 0 ? whole.b.from(n.start, 0) : whole.b.from(0, n.start * hal::size_of(whole.type));
    result.c = whole.c.from(m.start, n.start * hal::size_of(whole.out_type));
    return result;
  }
};

struct Candidate {
  Grid cores;
  MatmulArguments tiles;
  double cycles;
  double steps;
  std::uint64_t mxus;  ///< That get work.
};

/// Estimates one core's time for its part, under each choice of tiles.
class CoreModel {
 public:
  CoreModel(const TpuConfig& tpu, const MxuCommand& whole, Grid cores)
      : core_(tpu.core),
        granules_(granules_of(core_.mxu)),
        cores_(cores),
        working_cores_(cores.working({whole.m, whole.n, whole.k}, granules_)),
        part_(cores.part(whole, granules_, 0)),
        estimates_(tpu, static_cast<unsigned>(working_cores_)) {}

  /// Adds the choices that fit VMEM, and returns the least VMEM that any choice needs.
  Bytes survey(std::vector<Candidate>& candidates) const {
    Bytes least = Bytes::max();
    const auto ns = block_sizes(part_.n, granules_.n);
    const auto ks = block_sizes(part_.k, granules_.k);
    const auto grids = Grid::all(core_.mxu_count);
    for (const std::uint64_t m : block_sizes(part_.m, granules_.m)) {
      for (const std::uint64_t n : ns) {
        for (const std::uint64_t k : ks) {
          for (const Grid& mxus : grids) {
            const MatmulArguments tiles{part_, m, n, k, mxus.down};
            const Bytes needed{tiles.vmem_bytes(mxus.parts, granules_)};
            least = std::min(least, needed);
            if (needed <= core_.vmem.size) {
              candidates.push_back(estimate(tiles, mxus));
            }
          }
        }
      }
    }
    return least;
  }

 private:
  /// The slowest MXU's time for one step, or VMEM's.
  double multiply(const ProductShape& tile, const Grid& mxus, bool partial) const {
    const ProductEstimate one = estimate_product(core_.mxu, mxus.share(tile, granules_), part_.type);
    const double sums = real(tile.m * tile.n * sizeof(float));
    const double operands = real((tile.m + tile.n) * tile.k * hal::size_of(part_.type));
    const double reads = one.read_bytes * real(mxus.working(tile, granules_)) + (partial ? sums : 0);
    return std::max(one.cycles, estimates_.vmem(reads, sums + operands));
  }

  /// The same over all steps: full tiles and ragged ones, in each dimension.
  double multiply_all(const ProductShape& tile, const Grid& mxus) const {
    const auto kinds = [](std::uint64_t length, std::uint64_t block) {
      return std::array{std::pair{block, length / block}, std::pair{length % block, std::uint64_t{1}}};
    };
    double total = 0;
    for (const auto& [m, down] : kinds(part_.m, tile.m)) {
      for (const auto& [n, across] : kinds(part_.n, tile.n)) {
        for (const auto& [k, deep] : kinds(part_.k, tile.k)) {
          total += m * n * k == 0 ? 0 : real(down * across * deep) * multiply({m, n, k}, mxus, tile.k < part_.k);
        }
      }
    }
    return total;
  }

  double copy(const hal::Matrix& matrix, std::uint64_t rows, std::uint64_t cols, DataType type) const {
    return estimates_.copy(rows, cols * hal::size_of(type), cols * hal::size_of(type) == matrix.stride);
  }

  Candidate estimate(const MatmulArguments& tiles, const Grid& mxus) const {
    const ProductShape tile{tiles.tile_m, tiles.tile_n, tiles.tile_k};
    const double down = real(ceil_div(part_.m, tile.m));
    const double across = real(ceil_div(part_.n, tile.n));
    const double deep = real(ceil_div(part_.k, tile.k));
    const double steps = down * across * deep;

    const double a = copy(part_.a, tile.m, tile.k, part_.type);
    const double b =
        part_.transpose_b != 0 ? copy(part_.b, tile.n, tile.k, part_.type) : copy(part_.b, tile.k, tile.n, part_.type);
    const double c = copy(part_.c, tile.m, tile.n, part_.out_type);
    const double m_tiles = real(part_.m) / real(tile.m);
    const double n_tiles = real(part_.n) / real(tile.n);
    const double k_tiles = real(part_.k) / real(tile.k);
    const double fetching =
        (a * m_tiles * (deep > 1 ? across : 1) + b * n_tiles * (deep * across > 1 ? down : 1)) * k_tiles;
    const double mixed = estimates_.write_among_reads();
    const double storing = mixed * c * m_tiles * n_tiles;
    const double multiplying = multiply_all(tile, mxus);
    const double step = multiplying / steps;

    // A step that fetches both operands while c is stored is hidden only if one product covers all that, and both
    // latencies.
    const double latency = estimates_.copy_latency() + array_latency(core_.mxu);
    const double exposed = (down * (deep > 1 ? across : 1) - 1) * std::max(0.0, a + b + mixed * c + latency - step);
    const std::uint64_t working = mxus.working(tile, granules_);
    const double cycles = std::max({
        a + b + multiplying + exposed + c,
        fetching + storing + step,
        (std::max(fetching, storing) + multiplying + (steps - 1) * latency + a + b + step) / 2 + c,
        a + b + steps * (real(working) + 3) * estimates_.issue() + c,
    });
    return {cores_, tiles, cycles + 2 * latency, steps, working * working_cores_};
  }

  const TensorCoreConfig& core_;
  hal::Granules granules_;
  Grid cores_;
  std::uint64_t working_cores_;
  MxuCommand part_;
  Estimates estimates_;
};

}  // namespace

std::vector<MatmulArguments> plan_matmul(const TpuConfig& tpu, const MxuCommand& product) {
  if (tpu.core.semaphores < MatmulArguments::kSemaphores) {
    throw InputError(fmt::format("semaphores is {}, but the matmul kernel needs {}", tpu.core.semaphores,
                                 MatmulArguments::kSemaphores));
  }
  std::vector<Candidate> candidates;
  Bytes least = Bytes::max();
  for (const Grid& cores : Grid::all(tpu.cores)) {
    least = std::min(least, CoreModel(tpu, product, cores).survey(candidates));
  }
  if (candidates.empty()) {
    throw InputError(
        fmt::format("vmem.size is {}, too small for one tile of this product on a {}x{} array; {} would do",
                    to_text(tpu.core.vmem.size), tpu.core.mxu.array.rows, tpu.core.mxu.array.cols,
                    to_text(Bytes{round_up(least.count(), 1024)})));
  }
  const double limit = std::ranges::min(candidates, {}, &Candidate::cycles).cycles * kAsGood;
  const Candidate best = std::ranges::min(candidates, {}, [&](const Candidate& one) {
    return std::tuple(one.cycles > limit, -real(one.mxus), one.steps, one.cycles);
  });
  std::vector<MatmulArguments> cores(tpu.cores, best.tiles);
  for (unsigned i = 0; i < tpu.cores; ++i) {
    cores[i].product = best.cores.part(product, granules_of(tpu.core.mxu), i);
  }
  return cores;
}

CommandLaunch split_among_arrays(const BareArrayConfig& platform, const MxuCommand& product) {
  const hal::Granules granules = granules_of(platform.mxu);
  const Grid best = std::ranges::min(Grid::all(platform.mxu_count), {}, [&](const Grid& grid) {
    return estimate_product(platform.mxu, grid.share({product.m, product.n, product.k}, granules), product.type).cycles;
  });
  CommandLaunch commands;
  for (unsigned i = 0; i < platform.mxu_count; ++i) {
    if (const MxuCommand part = best.part(product, granules, i); part.m > 0 && part.n > 0) {
      commands.push_back(part);
    }
  }
  return commands;
}

}  // namespace systole
