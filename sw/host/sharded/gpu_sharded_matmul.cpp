#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <systole/host/collective/collective_bound.hpp>
#include <systole/host/matmul/gpu_matmul.hpp>
#include <systole/host/matmul/matmul.hpp>
#include <systole/host/matmul/matmul_check.hpp>
#include <systole/host/sharded/gpu_blocks.hpp>
#include <systole/host/sharded/gpu_sharded.hpp>
#include <tuple>

namespace systole {
namespace {

/// Each GPU makes one block of the product after another, with the kernels of a GPU alone, while its copy engines
/// bring the next block's operand, or take the last block's sums to their owner.
class ShardedGpuProduct {
  using Axis = ShardedMatmul::Axis;

 public:
  ShardedGpuProduct(const GpuConfig& gpu, const ShardedMatmul& problem, const WorkloadRequest& request, Job& job)
      : problem_(problem), ranks_(problem.ranks), product_(problem.product), job_(job) {
    const bool sums = problem.axis == Axis::kK;
    product_.m = problem.shard(product_.m);
    product_.n = sums ? product_.n : problem.shard(product_.n);
    product_.k = sums ? problem.shard(product_.k) : product_.k;
    product_.out_type = sums ? hal::sum_type(product_.type) : product_.out_type;
    const auto [m, n, k] = std::tuple(product_.m, product_.n, product_.k);
    block_.buffers = {{"a", product_.type, {m, k}, Buffer::Role::kInput},
                      {"b", product_.type, product_.transpose_b != 0 ? Shape{n, k} : Shape{k, n}, Buffer::Role::kInput},
                      {"c", product_.out_type, {m, n}, Buffer::Role::kOutput}};
    block_.flops = 1;
    const double bound = plan_gpu_matmul(gpu, product_, rung_of(request), tiles_of(request), block_);
    job.buffers.insert(job.buffers.end(), block_.buffers.begin() + 3, block_.buffers.end());
    job.notes.push_back(fmt::format("each GPU multiplies {} blocks of m {}, n {}, k {}", ranks_, m, n, k));
    job.notes.insert(job.notes.end(), block_.notes.begin(), block_.notes.end());
    const Buffer& moving = block_.buffers[sums ? 2 : (problem.axis == Axis::kN ? 0 : 1)];
    job.lower_bound =
        collective_bound(gpu.cluster, {.kind = sums ? CollectiveKind::kReduceScatter : CollectiveKind::kAllGather,
                                       .type = moving.type,
                                       .elements = element_count(moving.shape) * ranks_});
    const double of_sums = sums && hal::is_float(product_.type) ? 1.02 * std::expm1(ranks_ * 0x1p-24) : 0;
    job.check = [whole = problem.product, relative = bound + of_sums](const Tensors& tensors) {
      return check_matmul(whole, relative, tensors);
    };
  }

  /// With kM or kN.
  GpuLaunch gather() {
    const bool by_rows = problem_.axis == Axis::kN;
    const Buffer& moving = block_.buffers[by_rows ? 0 : 1];
    const Bytes size = block_.buffers[2].size();
    const Bytes row = size / product_.m;
    const bool in_place = by_rows && size.count() % 16 == 0;
    const BlockSlots fetched(job_, moving.name + "_of_peers", moving.type, moving.shape, ranks_ - 1);
    const BlockSlots results(job_, "blocks", product_.out_type, {product_.m, product_.n}, in_place ? 0 : ranks_);
    for (unsigned turn = 0; turn < ranks_; ++turn) {
      const auto place_in_c = [&](unsigned rank) {
        return BufferArgument{"c", (by_rows ? size : row).count() * ((rank + turn) % ranks_)};
      };
      if (turn != 0) {
        const BufferArgument shard{moving.name, 0, {Peer::Kind::kShift, turn}};
        steps_.push_back({fmt::format("fetch-{}{}", moving.name, turn),
                          PeerCopy{shard, fetched.at(turn - 1), moving.size()}, kFetchStream});
      }
      multiply(turn, by_rows ? "b" : "a", turn != 0, [&](unsigned rank) {
        return BlockPlaces{{moving.name, turn != 0 ? fetched.at(turn - 1) : BufferArgument{moving.name}},
                           {"c", in_place ? place_in_c(rank) : results.at(turn)}};
      });
      if (!in_place) {
        copy_result(fmt::format("place{}", turn), [&](unsigned rank) {
          return PeerCopy{results.at(turn), place_in_c(rank), row, product_.m, row, by_rows ? row : row * ranks_};
        });
      }
    }
    job_.notes.push_back(fmt::format("meanwhile copy engines fetch the other GPUs' shards of {}{}", moving.name,
                                     in_place ? "" : ", and put each block in its place in c"));
    return std::move(steps_);
  }

  /// With kK. A GPU's own block comes last, so that the others' are sent meanwhile.
  GpuLaunch scatter() {
    const Bytes element{hal::size_of(product_.out_type)};
    const Buffer shares{
        "shares", product_.out_type, {ranks_, product_.m, round_up(product_.n, 4)}, Buffer::Role::kOutput};
    const bool padded = shares.shape[2] != product_.n;
    const BlockSlots results(job_, "blocks", product_.out_type, {product_.m, product_.n}, ranks_ - (padded ? 0 : 1));
    job_.buffers.push_back(shares);
    GpuStep sum{"sum", gpu_finish_call(shares, job_.buffers[2], false)};
    for (unsigned turn = 0; turn < ranks_; ++turn) {
      const Peer owner{Peer::Kind::kShift, turn + 1};
      const bool sends = turn + 1 < ranks_ || padded;
      const auto share = [&](unsigned rank, Peer peer) {
        return BufferArgument{shares.name, shares.size().count() / ranks_ * rank, peer};
      };
      multiply(turn, "b", false, [&](unsigned rank) {
        return BlockPlaces{{"a", {"a", block_.buffers[0].size().count() * ((rank + turn + 1) % ranks_)}},
                           {"c", sends ? results.at(turn) : share(rank, {})}};
      });
      if (sends) {
        copy_result(fmt::format("send{}", turn), [&](unsigned rank) {
          return PeerCopy{results.at(turn), share(rank, owner),   element * product_.n,
                          product_.m,       element * product_.n, element * shares.shape[2]};
        });
        sum.after_peers.push_back({steps_.size() - 1, {Peer::Kind::kShift, -owner.number}});
      }
    }
    steps_.push_back(std::move(sum));
    job_.notes.push_back(fmt::format("meanwhile copy engines take each block's {} sums to the GPU that adds them up",
                                     name_of(product_.out_type)));
    return std::move(steps_);
  }

 private:
  /// An operand that stays the same is prepared only once.
  template <class Places>
  void multiply(unsigned turn, std::string_view staying, bool after_last, const Places& places_of) {
    const std::size_t first = steps_.size();
    for (GpuStep step : std::get<GpuLaunch>(block_.launch)) {
      if (turn != 0 && step.name.ends_with(fmt::format("-{}", staying))) {
        continue;
      }
      for (unsigned rank = 0; rank < ranks_; ++rank) {
        step.by_rank.emplace_back(moved_to(std::get<KernelCall>(step.work), block_.buffers, places_of(rank)));
      }
      step.work = step.by_rank.front();
      step.name += std::to_string(turn);
      step.flops *= job_.flops / ranks_ + (turn == 0 ? job_.flops % ranks_ : 0);
      if (after_last && steps_.size() == first) {
        step.after = {first - 1};
      }
      steps_.push_back(std::move(step));
    }
  }

  template <class Copy>
  void copy_result(std::string name, const Copy& copy_of) {
    GpuStep step{.name = std::move(name), .work = copy_of(0), .stream = kSendStream, .after = {steps_.size() - 1}};
    for (unsigned rank = 0; rank < ranks_; ++rank) {
      step.by_rank.emplace_back(copy_of(rank));
    }
    steps_.push_back(std::move(step));
  }

  const ShardedMatmul& problem_;
  unsigned ranks_;
  hal::MxuCommand product_;  ///< Of one block.
  Job block_;
  Job& job_;
  GpuLaunch steps_;
};

}  // namespace

void plan_sharded_gpu_matmul(const GpuConfig& gpu, const ShardedMatmul& problem, const WorkloadRequest& request,
                             Job& job) {
  ShardedGpuProduct product(gpu, problem, request, job);
  job.launch = problem.axis == ShardedMatmul::Axis::kK ? product.scatter() : product.gather();
}

}  // namespace systole
