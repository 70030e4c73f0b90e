#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <systole/common/errors.hpp>
#include <systole/compiler/gpu/code/element_walk.hpp>
#include <systole/compiler/gpu/code/expression_code.hpp>
#include <systole/compiler/gpu/product_kernel.hpp>
#include <systole/compiler/graph/access.hpp>
#include <systole/host/matmul/gpu_matmul_tiling.hpp>
#include <systole/sm/kernel_launch.hpp>

namespace systole::compiler::cuda {
namespace {

/// a or b, as a matrix of its own outer axes by those of k.
class Factor {
 public:
  static Factor a(KernelWriter& out, const ProductStep& product) { return {out, product, product.a, product.m, true}; }
  static Factor b(KernelWriter& out, const ProductStep& product) { return {out, product, product.b, product.n, false}; }

  bool is_direct() const { return source_.is_direct(held_); }

  /// It lies as in memory, unless it has 8 bits, which tensor cores read only along k.
  bool k_along_lines() const { return along_k_ || source_.across; }

  SharedTile tile(std::uint64_t extent, const ProductTiling& tiling) const {
    return {held_, k_along_lines() ? extent : tiling.step, k_along_lines() ? tiling.step : extent,
            tiling.unit == MathUnit::kWgmma};
  }

  /// Rows and columns past the end repeat the last, and values of k there are zeros.
  TileSource source(const Place& batch, const Index& first, const Index& first_k) const {
    TileSource source = source_;
    source.locate = [=, this](const Index& line, const Index& position) {
      const std::uint64_t size = hal::size_of(view_.type);
      const std::uint64_t depth = element_count(k_);
      const Index outer =
          (first + (k_along_lines() ? line : position)).at_most(element_count(outer_) - (along_k_ ? 1 : source_.run));
      const Index k = first_k + (k_along_lines() ? position : line);
      const Index start = view_.moved(offset_of(batch, view_.steps))
                              .advanced(offset_of(coordinates_of(outer, outer_), steps_from(outer_axis_)), size);
      const Place deep = coordinates_of(k.at_most(depth - (along_k_ ? source_.run : 1)), k_);
      return TileSource::Spot{start.advanced(offset_of(deep, steps_from(k_axis_)), size), k.below(out_, depth)};
    };
    return source;
  }

 private:
  Factor(KernelWriter& out, const ProductStep& product, const View& view, const Shape& outer, bool k_last)
      : out_(out),
        view_(out.bind(view)),
        outer_(outer),
        k_(product.k),
        outer_axis_(product.batch.size() + (k_last ? 0 : k_.size())),
        k_axis_(product.batch.size() + (k_last ? outer.size() : 0)),
        held_(tile_type(product.type)) {
    const Shape shape = k_last ? end_to_end(product.batch, outer, k_) : end_to_end(product.batch, k_, outer);
    const std::size_t last_k = k_axis_ + k_.size() - 1;
    const std::size_t last_outer = outer_axis_ + outer.size() - 1;
    const auto merit = [&](std::size_t axis) {
      return view_.steps[axis] == 1 && shape[axis] > 1 ? view_.aligned_run(shape, axis) : 0;
    };
    along_k_ = merit(last_k) >= merit(last_outer);
    source_ = {view_.type, view_.aligned_run(shape, along_k_ ? last_k : last_outer),
               !along_k_ && hal::size_of(held_) == 1};
  }

  std::span<const std::int64_t> steps_from(std::size_t axis) const { return std::span(view_.steps).subspan(axis); }

  KernelWriter& out_;
  BoundView view_;
  const Shape& outer_;
  const Shape& k_;
  std::size_t outer_axis_;
  std::size_t k_axis_;
  DataType held_;
  bool along_k_ = true;  ///< In memory.
  TileSource source_;
};

SharedTile tile_of_sums(const ProductTiling& tiling) { return {DataType::kU32, tiling.rows, tiling.columns}; }

class ProductKernel {
 public:
  ProductKernel(std::span<const Stored> buffers, const ProductStep& product, const ProductTiling& tiling)
      : product_(product),
        tiling_(tiling),
        buffers_(buffers),
        grid_{element_count(product.batch), ceil_div(element_count(product.m), tiling.rows) / tiling.group,
              ceil_div(element_count(product.n), tiling.columns), tiling.group},
        out_(buffers, {element_count(grid_), tiling.parts}, tiling.threads()),
        sums_(out_, tiling.unit, tile_type(product.type), tiling.warp_rows, tiling.warp_columns) {
    const Place tile = coordinates_of(out_.block(0), grid_);
    batch_ = coordinates_of(tile[0], product.batch);
    first_row_ = (tile[1] * tiling.group + tile[3]) * tiling.rows;
    first_column_ = tile[2] * tiling.columns;
    const Index warp = out_.thread() / 32;
    warp_row_ = warp / (tiling.columns / tiling.warp_columns) * tiling.warp_rows;
    warp_column_ = warp % (tiling.columns / tiling.warp_columns) * tiling.warp_columns;
  }

  KernelCall write() {
    const Factor a = Factor::a(out_, product_);
    const Factor b = Factor::b(out_, product_);
    const std::uint64_t a_bytes = a.tile(tiling_.rows, tiling_).bytes();
    const std::uint64_t stage_bytes = a_bytes + b.tile(tiling_.columns, tiling_).bytes();
    const Index room = out_.shared(std::max(tiling_.stages * stage_bytes, tile_of_sums(tiling_).bytes()));
    const SharedTile a_tile = a.tile(tiling_.rows, tiling_).moved(room);
    const SharedTile b_tile = b.tile(tiling_.columns, tiling_).moved(room + a_bytes);

    const bool wgmma = tiling_.unit == MathUnit::kWgmma;
    const unsigned running = wgmma && tiling_.stages >= (a.is_direct() && b.is_direct() ? 4 : 3) ? 1 : 0;
    const Index part = out_.block(1) * tiling_.steps;
    StageRing{tiling_.stages, tiling_.stages - 1 - running, stage_bytes, wgmma}.run(
        out_, Index() + tiling_.steps,
        [&](const Index& step, const Index& stage, const Guard& wanted, Arrivals& arrivals) {
          const Index k = (part + step) * tiling_.step;
          fetch_tile(out_, a_tile.moved(stage), a.source(batch_, first_row_, k), wanted, arrivals);
          fetch_tile(out_, b_tile.moved(stage), b.source(batch_, first_column_, k), wanted, arrivals);
        },
        [&](const Index&, const Index& stage, const std::function<void()>& fetch_ahead) {
          sums_.add_product({a_tile.moved(stage), a.k_along_lines(), warp_row_},
                            {b_tile.moved(stage), b.k_along_lines(), warp_column_}, tiling_.step, fetch_ahead);
          sums_.wait(running);
        });
    sums_.wait(0);
    store_results(tile_of_sums(tiling_).moved(room));
    return out_.finish("product");
  }

 private:
  /// The sums pass through shared memory, so that a thread has neighbours and a warp whole lines.
  void store_results(const SharedTile& tile) {
    std::vector<Index> addresses;
    addresses.reserve(sums_.all().size());
    for (std::size_t sum = 0; sum < sums_.all().size(); ++sum) {
      addresses.push_back(tile.at(out_, warp_row_ + sums_.row(sums_.own_row(sum)), warp_column_ + sums_.column(sum)));
    }
    out_.barrier();
    store_elements(out_, Space::kShared, tile.type, addresses, sums_.all());
    out_.barrier();

    ExpressionCode code(out_, product_.epilogue);
    BoundView target = out_.bind(product_.out);
    target.start = target.moved(out_.block(1) * element_count(end_to_end(product_.batch, product_.m, product_.n)));
    const std::uint64_t run =
        run_along(target.steps.size() - 1, product_.n.back(), reaches_of(buffers_, product_.epilogue, product_.out));
    const std::uint64_t pieces =
        std::min<std::uint64_t>(tiling_.rows, element_count(product_.m)) * tiling_.columns / run;
    const std::uint64_t turns = ceil_div(pieces, out_.threads());
    const std::uint64_t together = std::min(
        turns, std::bit_floor(std::clamp<std::uint64_t>(1024 / (run * code_size(product_.epilogue)), 1, 32 / run)));
    repeat(out_, Index() + ceil_div(turns, together), LoopMarks::kNone, [&](const Index& round) {
      OwnPlaces own;
      addresses.clear();
      for (std::uint64_t turn = 0; turn < together; ++turn) {
        add_piece(out_.thread() + (round * together + turn) * out_.threads(), run, tile, own, addresses);
      }
      Registers sums = load_elements(out_, Space::kShared, tile.type, addresses);
      const Registers values = code.to_store(own.places, [&](std::uint32_t) { return sums; });
      store_elements(out_, Space::kGlobal, target.type, target.addresses(own.places), values, own.guards);
    });
  }

  void add_piece(const Index& piece, std::uint64_t run, const SharedTile& tile, OwnPlaces& own,
                 std::vector<Index>& addresses) {
    const std::uint64_t m = element_count(product_.m);
    const std::uint64_t n = element_count(product_.n);
    const Index line = piece / (tiling_.columns / run);
    const Index position = piece % (tiling_.columns / run) * run;
    const Index row = first_row_ + line;
    const Index column = first_column_ + position;
    Guard exists = line.below(out_, tiling_.rows);
    exists = out_.both(exists, row.below(out_, m));
    exists = out_.both(exists, column.below(out_, n));
    Shape runs = product_.n;
    runs.back() /= run;
    Place corner = batch_;
    std::ranges::copy(coordinates_of(row.at_most(m - 1), product_.m), std::back_inserter(corner));
    std::ranges::copy(coordinates_of(column.at_most(n - run) / run, runs), std::back_inserter(corner));
    for (std::uint64_t i = 0; i < run; ++i) {
      own.places.emplace_back(corner).back() = corner.back() * run + i;
      own.guards.push_back(exists);
      addresses.push_back(tile.at(out_, line.at_most(tiling_.rows - 1), position + i));
    }
  }

  const ProductStep& product_;
  const ProductTiling& tiling_;
  std::span<const Stored> buffers_;
  Shape grid_;  ///< Batches, bands, columns of tiles, and rows of them in a band.
  KernelWriter out_;
  WarpSums sums_;
  Place batch_;
  Index first_row_;
  Index first_column_;
  Index warp_row_;
  Index warp_column_;
};

MathUnit unit_for(const Launches& launches, DataType type, const ProductShape& shape) {
  if (type == DataType::kF32) {
    return MathUnit::kLanes;
  }
  const bool suits_wgmma = hal::size_of(type) == 2 && shape.m > 32 && shape.n > 32;
  return launches.on_hopper() && suits_wgmma ? MathUnit::kWgmma : MathUnit::kMma;
}

/// The planner of the shipped kernels takes ours for the mma rung's. It counts the tiles' bytes and not those in
/// memory, and knows of no loads that must arrive before they are stored. On this GPU its estimates suit ours.
GpuConfig as_planned(GpuConfig gpu, MathUnit unit, bool direct, std::uint64_t widening) {
  gpu.sm.mma_share = unit == MathUnit::kWgmma ? 1 : gpu.sm.mma_share;
  gpu.hbm.bandwidth = gpu.hbm.bandwidth * widening;
  gpu.l2.latency = gpu.l2.latency * (direct ? 1 : 2);
  return gpu;
}

std::vector<ProductTiling> product_tiles(MathUnit unit) {
  if (unit == MathUnit::kWgmma) {
    return {{unit, 128, 256, 16, 256, 4}, {unit, 256, 128, 16, 128, 4}, {unit, 128, 128, 16, 128, 3},
            {unit, 256, 64, 16, 64, 4},   {unit, 128, 64, 16, 64, 4},   {unit, 64, 128, 16, 128, 4},
            {unit, 64, 64, 16, 64, 4}};
  }
  std::vector<ProductTiling> tiles{{unit, 128, 128, 64, 32, 3}, {unit, 128, 64, 32, 64, 3}, {unit, 64, 64, 32, 32, 4},
                                   {unit, 32, 128, 32, 32, 3},  {unit, 16, 128, 16, 32, 3}, {unit, 16, 64, 16, 16, 4},
                                   {unit, 128, 32, 32, 32, 3},  {unit, 64, 16, 16, 16, 4}};
  if (unit == MathUnit::kMma) {
    tiles.insert(tiles.end(), {{unit, 128, 256, 64, 64, 3}, {unit, 128, 128, 64, 64, 2}});
  }
  return tiles;
}

/// As the planner of the shipped kernels sees it. It loses stages until it fits.
std::optional<GpuTile> fitted_tile(const SmConfig& sm, ProductTiling& tiling, const Factor& a, const Factor& b) {
  const SharedTile of_a = a.tile(tiling.rows, tiling);
  const unsigned registers = std::min(tiling.warp_rows * tiling.warp_columns / 32 + 64, 255U);
  const bool wgmma = tiling.unit == MathUnit::kWgmma;
  const double reads = tiling.threads() / 32.0 * (tiling.warp_rows + tiling.warp_columns / (wgmma ? 4.0 : 1.0)) *
                       static_cast<double>(tiling.step * hal::size_of(of_a.type));
  for (; tiling.stages >= 2; --tiling.stages) {
    const Bytes shared{std::max(tiling.stages * (of_a.bytes() + b.tile(tiling.columns, tiling).bytes()),
                                tile_of_sums(tiling).bytes())};
    if (occupancy_of({tiling.threads(), registers, shared}, sm).blocks_per_sm > 0) {
      return GpuTile{tiling.rows, tiling.columns, tiling.step, tiling.threads(),
                     registers,   tiling.stages,  shared,      reads};
    }
  }
  return std::nullopt;
}

}  // namespace

std::string ProductTiling::text() const {
  return fmt::format("product on {}, tiles of m {}, n {}, k {}, in {} stages", unit_name(unit), rows, columns,
                     steps * step, stages);
}

ProductTiling tile_product(const Launches& launches, const ProductStep& product) {
  KernelWriter unused(launches.buffers(), {1}, 1);
  const Factor a = Factor::a(unused, product);
  const Factor b = Factor::b(unused, product);
  const DataType type = tile_type(product.type);
  const ProductShape shape{element_count(product.m), element_count(product.n), element_count(product.k)};
  const bool on_lanes = type == DataType::kF32;
  const MathUnit unit = unit_for(launches, type, shape);
  const std::uint64_t slice = std::max<std::uint64_t>(16, 32 / hal::size_of(type));
  const auto step =
      static_cast<unsigned>(std::min(on_lanes ? slice : 4 * slice, std::bit_ceil(round_up(shape.k, slice))));

  const bool direct = a.is_direct() && b.is_direct();
  const DataType larger = launches.type_of(shape.m > shape.n ? product.a : product.b);
  const GpuConfig gpu = as_planned(launches.gpu(), unit, direct, hal::size_of(type) / hal::size_of(larger));
  const GpuProduct rated{on_lanes ? Rung::kRegisters : Rung::kMma,
                         shape,
                         type,
                         launches.type_of(product.out),
                         true,
                         element_count(product.batch)};
  std::optional<ProductTiling> best;
  for (ProductTiling tiling : product_tiles(unit)) {
    tiling.step = step;
    // What comes through registers is only one step ahead.
    const unsigned useful = direct ? tiling.stages : (unit == MathUnit::kWgmma ? 3 : 2);
    tiling.stages = static_cast<unsigned>(std::min<std::uint64_t>(useful, ceil_div(shape.k, step) + 1));
    if (const std::optional<GpuTile> tile = fitted_tile(gpu.sm, tiling, a, b)) {
      const auto [split, cycles] = best_tiling(gpu, rated, {*tile});
      tiling.steps = split.steps;
      tiling.parts = split.parts;
      for (tiling.group = split.group; ceil_div(shape.m, tiling.rows) % tiling.group != 0;) {
        --tiling.group;
      }
      tiling.cycles = cycles;
      best = best && best->cycles <= cycles ? best : tiling;
    }
  }
  if (!best) {
    throw InputError("no block of a product's kernel fits these SMs; give them more shared memory or registers");
  }
  return *best;
}

KernelCall product_kernel(std::span<const Stored> buffers, const ProductStep& product, const ProductTiling& tiling) {
  return ProductKernel(buffers, product, tiling).write();
}

}  // namespace systole::compiler::cuda
