#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/config/quantity.hpp>
#include <systole/host/estimates.hpp>
#include <systole/host/matmul/matmul_planner.hpp>

namespace systole {
namespace {

using hal::MatmulArguments;
using hal::MxuCommand;

/// Plans this close to the best count as equal, and the one with the fewest steps wins: it simulates fastest.
constexpr double kAsGood = 1.003;

/// Into how many slices the first tiles may be cut.
constexpr std::array<std::uint64_t, 7> kSlicings{2, 3, 4, 6, 8, 16, 32};

/// The kernel's instructions, in units of Estimates::issue().
constexpr double kIssuePerStep = 1.8;
constexpr double kIssuePerMxu = 0.45;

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
  Bytes survey(const std::optional<ProductShape>& given, std::vector<Candidate>& candidates) const {
    Bytes least = Bytes::max();
    const auto sizes = [&](std::uint64_t ProductShape::* side, std::uint64_t length, std::uint64_t granule) {
      return given ? std::vector{std::min((*given).*side, length)} : block_sizes(length, granule);
    };
    const auto ns = sizes(&ProductShape::n, part_.n, granules_.n);
    const auto ks = sizes(&ProductShape::k, part_.k, granules_.k);
    const auto grids = Grid::all(core_.mxu_count);
    for (const std::uint64_t m : sizes(&ProductShape::m, part_.m, granules_.m)) {
      for (const std::uint64_t n : ns) {
        for (const std::uint64_t k : ks) {
          for (const Grid& mxus : grids) {
            least = std::min(least, consider({m, n, k}, mxus, candidates));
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
    const std::uint64_t width = cols * hal::size_of(type);
    if (matrix.address < hal::map::kHbm) {
      return estimates_.vmem(real(rows * width), real(rows * width));
    }
    return estimates_.copy(rows, width, width == matrix.stride) * estimates_.unevenness(width, matrix.stride);
  }

  double fetch_a(const ProductShape& block) const { return copy(part_.a, block.m, block.k, part_.type); }
  double fetch_b(const ProductShape& block) const {
    return part_.transpose_b != 0 ? copy(part_.b, block.n, block.k, part_.type)
                                  : copy(part_.b, block.k, block.n, part_.type);
  }

  /// The scalar core's time to queue one step.
  double issue(std::uint64_t mxus) const { return (kIssuePerMxu * real(mxus) + kIssuePerStep) * estimates_.issue(); }

  MatmulArguments arguments(const ProductShape& tile, std::uint64_t slice, const Grid& mxus) const {
    const ProductShape share = mxus.share(tile, granules_);
    const std::uint64_t sums = hal::map::vmem_aligned(share.m * share.n * hal::size_of(hal::sum_type(part_.type)));
    return {part_,
            tile.m,
            tile.n,
            tile.k,
            slice,
            mxus.down,
            mxus.parts / mxus.down,
            granules_.m,
            granules_.n,
            slice < part_.k ? sums : 0};
  }

  /// Adds a tiling, with its best slices, if it fits VMEM. Returns the least VMEM that it needs.
  Bytes consider(const ProductShape& tile, const Grid& mxus, std::vector<Candidate>& candidates) const {
    const Bytes needed{arguments(tile, tile.k, mxus).vmem_bytes()};
    if (needed > core_.vmem.size) {
      return needed;
    }
    std::uint64_t slice = tile.k;
    double soonest = first_step(tile, slice, mxus);
    for (const std::uint64_t slices : kSlicings) {
      const std::uint64_t depth = hal::share_of(tile.k, slices, granules_.k);
      const double end = first_step(tile, depth, mxus);
      if (end < soonest && Bytes{arguments(tile, depth, mxus).vmem_bytes()} <= core_.vmem.size) {
        std::tie(slice, soonest) = std::pair(depth, end);
      }
    }
    const double steps =
        real(ceil_div(part_.m, tile.m)) * real(ceil_div(part_.n, tile.n)) * real(ceil_div(part_.k, tile.k));
    candidates.push_back({cores_, arguments(tile, slice, mxus), estimate(tile, mxus, soonest), steps,
                          mxus.working(tile, granules_) * working_cores_});
    return needed;
  }

  /// When the first tiles have been fetched and multiplied, in slices of `depth`.
  double first_step(const ProductShape& tile, std::uint64_t depth, const Grid& mxus) const {
    const ProductShape slice{tile.m, tile.n, depth};
    const double slices = real(ceil_div(tile.k, granules_.k)) / real(ceil_div(depth, granules_.k));
    const double fetching = fetch_a(slice) + fetch_b(slice);
    const double multiplying = multiply(slice, mxus, depth < part_.k);
    return fetching + multiplying +
           (slices - 1) * std::max({fetching, multiplying, issue(mxus.working(tile, granules_))});
  }

  /// The longest of the chains through the MXUs, the HBM, the two buffers and the scalar core.
  double estimate(const ProductShape& tile, const Grid& mxus, double first) const {
    const double down = real(ceil_div(part_.m, tile.m));
    const double across = real(ceil_div(part_.n, tile.n));
    const double deep = real(ceil_div(part_.k, tile.k));
    const double steps = down * across * deep;
    const auto rest = [](std::uint64_t length, std::uint64_t block) { return (length - 1) % block + 1; };
    const ProductShape last{rest(part_.m, tile.m), rest(part_.n, tile.n), rest(part_.k, tile.k)};

    const double a = fetch_a(tile);
    const double b = fetch_b(tile);
    const double c = copy(part_.c, tile.m, tile.n, part_.out_type);
    const double last_c = copy(part_.c, last.m, last.n, part_.out_type);
    const bool keeps_b = deep * across == 1;
    const double m_tiles = real(part_.m) / real(tile.m);
    const double n_tiles = real(part_.n) / real(tile.n);
    const double k_tiles = real(part_.k) / real(tile.k);
    const double fetching = (a * m_tiles * (deep > 1 ? across : 1) + b * n_tiles * (keeps_b ? 1 : down)) * k_tiles;
    const double storing = c * m_tiles * n_tiles;
    const auto both = [&](double reading, double writing) {
      return reading + writing + (estimates_.write_among_reads() - 1) * std::min(reading, writing);
    };
    const double multiplying = multiply_all(tile, mxus);
    const double step = multiply(tile, mxus, deep > 1);
    const double last_step = steps == 1 ? first - a - b : multiply(last, mxus, deep > 1);

    // The fetch of a new a, while c is stored, is hidden only if one product covers all that, and both latencies.
    const double latency = estimates_.copy_latency() + array_latency(core_.mxu);
    const double shortest = multiply({tile.m, deep > 1 ? tile.n : last.n, last.k}, mxus, deep > 1);
    const double late = std::max({0.0, both(a + b, c) + latency - step, a + b + latency - shortest});
    const double exposed = keeps_b ? 0 : (down * (deep > 1 ? across : 1) - 1) * late;
    const double second_fetch = steps == 1 ? 0 : (deep > 1 || keeps_b ? a : 0) + (keeps_b ? 0 : b);
    const double second = std::max(first, a + b + second_fetch);
    // The bus idles from the last fetch to the last store, and before the first store, unless other work is waiting.
    const double idle = std::max(last_step + latency - (down * across > 1 ? c : 0), first + latency - fetching);
    return 2 * latency +
           std::max({
               second + multiplying - step + exposed + last_c + latency,
               a + b + both(fetching - a - b, storing - last_c) + last_c + std::max(idle, 0.0),
               (std::max(fetching, storing) + multiplying - step + (steps + 1) * latency + first + last_step) / 2 +
                   last_c,
               first + (steps - 1) * issue(mxus.working(tile, granules_)) + last_c,
           });
  }

  const TensorCoreConfig& core_;
  hal::Granules granules_;
  Grid cores_;
  std::uint64_t working_cores_;
  MxuCommand part_;
  Estimates estimates_;
};

}  // namespace

std::vector<MatmulArguments> plan_matmul(const TpuConfig& tpu, const MxuCommand& product,
                                         const std::optional<ProductShape>& tiles) {
  if (tpu.core.semaphores < MatmulArguments::kSemaphores) {
    throw InputError(fmt::format("semaphores is {}, but the matmul kernel needs {}", tpu.core.semaphores,
                                 MatmulArguments::kSemaphores));
  }
  std::vector<Candidate> candidates;
  Bytes least = Bytes::max();
  for (const Grid& cores : Grid::all(tpu.cores)) {
    least = std::min(least, CoreModel(tpu, product, cores).survey(tiles, candidates));
  }
  if (candidates.empty() && tiles) {
    throw InputError(fmt::format("--tiles needs {} of VMEM for its double buffers, but there is {}; use smaller tiles",
                                 approximate_size(least.real()), approximate_size(tpu.core.vmem.size.real())));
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
    cores[i].tile_m = std::min(cores[i].tile_m, cores[i].product.m);
    cores[i].tile_n = std::min(cores[i].tile_n, cores[i].product.n);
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
