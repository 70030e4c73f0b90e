#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/host/collective/collective_bound.hpp>
#include <systole/host/collective/collective_estimates.hpp>
#include <systole/host/collective/tpu_collective.hpp>
#include <systole/host/estimates.hpp>
#include <systole/host/matmul/matmul_check.hpp>
#include <systole/host/matmul/matmul_planner.hpp>
#include <systole/host/sharded/tour.hpp>
#include <systole/host/sharded/tpu_sharded_matmul.hpp>
#include <tuple>
#include <utility>

namespace systole {
namespace {

using hal::ShardedMatmulArguments;

class ShardedMatmulPlanner {
 public:
  ShardedMatmulPlanner(const TpuConfig& tpu, const Slice& slice, const ShardedMatmul& problem,
                       const std::optional<ProductShape>& tiles, Job& job)
      : tpu_(tpu), slice_(slice), problem_(problem), tiles_(tiles), job_(job) {}

  bool overlap_is_faster() const {
    const ProductShape one = block_shape();
    const double products =
        is_one_matrix() ? product_cycles({one.m * ranks_, one.n, one.k}) : ranks_ * product_cycles(one);
    const double overlapped = sums_travel_ ? passing_cycles(best_lanes()) : relaying_cycles();
    return (sums_travel_ && !tpu_.core.vpu) || overlapped <= products + planned_collective().estimated_cycles();
  }

  void overlap() {
    add_workspace({tour_.table()});
    hal::MxuCommand block = first_block();
    ShardedMatmulArguments plan = steps_between_blocks();
    TpuConfig for_tiles = tpu_;
    if (sums_travel_) {
      plan.method = ShardedMatmulArguments::Method::kPassSums;
      plan.lanes = best_lanes();
      block.n = plan.lane_cols = lane_cols(plan.lanes);
      // The addend's buffers are as large as c's, which are less than all.
      for_tiles.core.vmem.size = tpu_.core.vmem.size / 2;
    }
    launch(plan_matmul(for_tiles, block, tiles_), [&](unsigned rank, const hal::MatmulArguments& core) {
      plan.relay = {tour_.place(rank, address(kTable)), {address(travelling_)}, {address(kWorkspace)}, shard_bytes()};
      const std::uint64_t offset = core.product.c.address - block.c.address;
      const std::uint64_t col = offset % block.c.stride / hal::size_of(block.out_type);
      plan.cols_left = whole_.n - std::min(whole_.n, col);
      plan.c = matrix(kC).from(offset / block.c.stride, col * hal::size_of(whole_.out_type));
      return plan;
    });
    job_.notes.push_back(
        sums_travel_ ? fmt::format("kernel overlapped: the sums go from chip to chip in {} lanes, and each chip "
                                   "adds its product to one while the others travel",
                                   ceil_div(whole_.n, plan.lane_cols))
                     : "kernel overlapped: each shard is multiplied while the next are on their way");
  }

  void serialise() {
    const TpuCollective collective = planned_collective();
    const bool narrows = sums_travel_ && whole_.out_type != sum_type_;
    std::vector<hal::CollectiveArguments> by_rank(ranks_);
    const auto table = [&] { return table_buffer("collective", std::as_bytes(std::span(by_rank)), ranks_); };
    add_workspace({table(), scratch_buffer("sums", Bytes{narrows ? shard_bytes() : 1}),
                   scratch_buffer("scratch", std::max(collective.scratch(), 1_B))});
    const Address sums = address(narrows ? kSums : kC);
    for (unsigned rank = 0; rank < ranks_; ++rank) {
      by_rank[rank] = collective.arguments(rank, 0,
                                           {.in = address(sums_travel_ ? kWorkspace : travelling_),
                                            .out = sums_travel_ ? sums : address(kWorkspace),
                                            .scratch = address(kScratch)});
    }
    job_.buffers[kTable].contents = table().contents;

    hal::MxuCommand block = first_block();
    ShardedMatmulArguments plan = steps_between_blocks();
    plan.method =
        sums_travel_ ? ShardedMatmulArguments::Method::kScatterAfter : ShardedMatmulArguments::Method::kGatherFirst;
    plan.collective = address(kTable);
    plan.c = matrix(kC);
    if (is_one_matrix()) {
      (problem_.axis == Axis::kM ? block.n : block.m) *= std::exchange(plan.blocks, 1);
    }
    if (narrows) {
      // Two buffers each of the sums and of c, which is no wider.
      const std::uint64_t row = by_rank[0].row;
      plan.narrowed = shard_bytes() / sizeof(float);
      plan.narrow_block =
          std::max(std::min(tpu_.core.vmem.size / 8, 1_MiB).count() / row, std::uint64_t{1}) * row / sizeof(float);
    }
    launch(plan_matmul(tpu_, block, tiles_), [&](unsigned, const hal::MatmulArguments&) { return plan; });
    job_.notes.push_back(fmt::format("kernel serial: the MXUs work {} the {}, with its {}",
                                     sums_travel_ ? "before" : "after", name_of(traffic().kind), collective.note()));
  }

  /// What has to cross the links, whichever way it does.
  Collective traffic() const {
    const DataType type = sums_travel_ ? sum_type_ : whole_.type;
    return {.kind = sums_travel_ ? CollectiveKind::kReduceScatter : CollectiveKind::kAllGather,
            .type = type,
            .elements = shard_bytes() / hal::size_of(type) * ranks_};
  }

 private:
  using Axis = ShardedMatmul::Axis;

  /// The workspace holds every rank's shard of what travels.
  enum Index : std::uint8_t { kA, kB, kC, kWorkspace, kTable, kSums, kScratch };

  Address address(Index index) const { return job_.buffers[index].address; }

  hal::Matrix matrix(Index index) const {
    const Buffer& buffer = job_.buffers[index];
    return {buffer.address, buffer.shape[1] * hal::size_of(buffer.type)};
  }

  std::uint64_t shard_bytes() const {
    return (sums_travel_ ? dense_size(sum_type_, job_.buffers[kC].shape) : job_.buffers[travelling_].size()).count();
  }

  void add_workspace(const std::vector<Buffer>& more) {
    job_.buffers.push_back(scratch_buffer(sums_travel_ ? "partial_sums" : "gathered", Bytes{shard_bytes()} * ranks_));
    job_.buffers.insert(job_.buffers.end(), more.begin(), more.end());
    place_buffers(job_.buffers, tpu_.hbm.size);
  }

  /// A chip's work is one such block for each rank.
  ProductShape block_shape() const {
    return {problem_.shard(whole_.m), sums_travel_ ? whole_.n : problem_.shard(whole_.n),
            sums_travel_ ? problem_.shard(whole_.k) : whole_.k};
  }

  /// Whether the blocks, one after another, make a single product.
  bool is_one_matrix() const { return problem_.axis != Axis::kM || whole_.transpose_b != 0; }

  hal::MxuCommand first_block() const {
    const ProductShape shape = block_shape();
    hal::MxuCommand block = whole_;
    std::tie(block.m, block.n, block.k) = std::tuple(shape.m, shape.n, shape.k);
    block.a = matrix(kA);
    block.b = matrix(kB);
    block.c = matrix(kC);
    if (sums_travel_) {
      block.c = {address(kWorkspace), whole_.n * hal::size_of(sum_type_)};
      block.out_type = sum_type_;
    } else {
      (travelling_ == kA ? block.a : block.b).address = address(kWorkspace);
    }
    return block;
  }

  ShardedMatmulArguments steps_between_blocks() const {
    const hal::MxuCommand block = first_block();
    const bool across = problem_.axis == Axis::kM;
    return {.blocks = ranks_,
            .a_step = across ? 0 : block.m * block.a.stride,
            .b_step = across ? shard_bytes() : 0,
            .c_step = across ? block.n * hal::size_of(block.out_type) : block.m * block.c.stride,
            .c_type = static_cast<std::uint64_t>(whole_.out_type)};
  }

  template <class Rest>
  void launch(const std::vector<hal::MatmulArguments>& cores, Rest rest_of) {
    FirmwareLaunch firmware{.kernel = "sharded_matmul", .arguments = {}, .by_rank = true};
    for (unsigned rank = 0; rank < ranks_; ++rank) {
      for (const hal::MatmulArguments& core : cores) {
        ShardedMatmulArguments plan = rest_of(rank, core);
        plan.block = core;
        firmware.add_core(plan);
      }
    }
    job_.launch = firmware;
    job_.notes.push_back(
        fmt::format("tiles of m {}, n {}, k {}, double-buffered", cores[0].tile_m, cores[0].tile_n, cores[0].tile_k));
  }

  TpuCollective planned_collective() const { return {tpu_, slice_, traffic(), {.vmem = tpu_.core.vmem.size}}; }

  /// The MXUs' time, or the HBM's if each operand is read once, or the scalar core's.
  double product_cycles(const ProductShape& shape) const {
    const Estimates rates(tpu_, 1);
    const std::uint64_t bytes = (shape.m + shape.n) * shape.k * hal::size_of(whole_.type) +
                                shape.m * shape.n * (sums_travel_ ? 2 * sizeof(float) : hal::size_of(whole_.out_type));
    return std::max({estimate_product(tpu_.core.mxu, shape, whole_.type).cycles / (tpu_.cores * tpu_.core.mxu_count),
                     rates.copy(1, bytes, true), rates.copy_latency()});
  }

  double relaying_cycles() const {
    const double product = product_cycles(block_shape());
    const double hop = links_.latency(1) + links_.transfer(real(shard_bytes()));
    const hal::TourPlace place = tour_.place(tour_.rank_at(0));
    double end = 0;
    for (std::uint32_t i = 0; i < ranks_; ++i) {
      const std::uint32_t distance = place.visit(i).distance;
      end = std::max(end, (distance - (place.is_opposite(distance) ? 0.5 : 0)) * hop) + product;
    }
    return end;
  }

  std::uint64_t lane_cols(std::uint64_t lanes) const {
    return hal::share_of(whole_.n, lanes, tpu_.core.mxu.array.cols);
  }

  /// Each step is as long as the MXUs take, or the links, or one lane's way from a chip to the next.
  double passing_cycles(std::uint64_t most_lanes) const {
    const ProductShape block = block_shape();
    const double lanes = real(ceil_div(block.n, lane_cols(most_lanes)));
    const double product = product_cycles({block.m, lane_cols(most_lanes), block.k});
    const double sending = links_.transfer(real(shard_bytes())) / lanes;
    const double way = product + sending + links_.latency(1) + 2 * Estimates(tpu_, 1).copy_latency();
    return (ranks_ - 1) * std::max({lanes * product, lanes * sending / (tour_.is_closed() ? 2 : 1), way}) +
           (sending > product ? 2 : lanes) * product;
  }

  std::uint64_t best_lanes() const { return passing_cycles(4) < 0.97 * passing_cycles(2) ? 4 : 2; }

  const TpuConfig& tpu_;
  const Slice& slice_;
  const ShardedMatmul& problem_;
  const std::optional<ProductShape>& tiles_;
  Job& job_;
  const hal::MxuCommand& whole_ = problem_.product;
  unsigned ranks_ = problem_.ranks;
  bool sums_travel_ = problem_.axis == Axis::kK;
  Index travelling_ = problem_.axis == Axis::kN ? kA : kB;  ///< Unless the sums do.
  DataType sum_type_ = hal::sum_type(whole_.type);
  Tour tour_{slice_};
  LinkEstimates links_{tpu_};
};

}  // namespace

void plan_sharded_tpu_matmul(const TpuConfig& tpu, const Slice& slice, const ShardedMatmul& problem,
                             std::optional<bool> overlap, const std::optional<ProductShape>& tiles, Job& job) {
  require_semaphores_for("a sharded matmul", tpu, ShardedMatmulArguments::kSemaphores);
  ShardedMatmulPlanner planner(tpu, slice, problem, tiles, job);
  const bool overlaps = overlap ? *overlap : planner.overlap_is_faster();
  overlaps ? planner.overlap() : planner.serialise();
  job.lower_bound = collective_bound(tpu, slice, planner.traffic());

  hal::MxuCommand longest = problem.product;
  double rounded_twice = 0;
  if (problem.axis == ShardedMatmul::Axis::kK) {
    // Every shard may end in a short fold, and is added to the others.
    longest.k = problem.ranks * (problem.shard(longest.k) + 2 * std::uint64_t{tpu.core.mxu.array.rows});
    // The VPU turns integers into f32 before it narrows them.
    rounded_twice = !overlaps && !hal::is_float(longest.type) && hal::is_float(longest.out_type) ? 0x1p-24 : 0;
  }
  job.check = [product = problem.product, relative = matmul_error_bound(longest, tpu.core.mxu.array) + rounded_twice](
                  const Tensors& tensors) { return check_matmul(product, relative, tensors); };
}

}  // namespace systole
