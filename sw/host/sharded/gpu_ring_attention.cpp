#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/host/attention/attention_check.hpp>
#include <systole/host/attention/gpu_attention.hpp>
#include <systole/host/attention/gpu_attention_steps.hpp>
#include <systole/host/collective/collective_bound.hpp>
#include <systole/host/gpu/arguments.hpp>
#include <systole/host/sharded/gpu_blocks.hpp>
#include <systole/host/sharded/gpu_sharded.hpp>
#include <systole/numerics/float_format.hpp>

namespace systole {
namespace {

AttentionProblem block_of(const ShardedAttention& problem) {
  AttentionProblem block = problem.whole;
  block.shape.q_len = problem.queries();
  block.shape.kv_len = problem.keys();
  return block;
}

/// The shards of K and V go round the ranks, through two slots on each, while every GPU attends to the one it has.
class GpuRingAttention {
 public:
  GpuRingAttention(const GpuConfig& gpu, const ShardedAttention& problem, const WorkloadRequest& request, Job& job)
      : problem_(problem),
        block_(block_of(problem)),
        plan_(plan_gpu_attention(gpu, block_, request.kernel)),
        rows_(block_.shape.batch * block_.heads() * block_.shape.q_len),
        planned_(block_, request, {{"row_statistics", DataType::kF32, {rows_, 2}, Buffer::Role::kOutput}},
                 gpu.hbm.size),
        k_(job, "k_of_peers", block_.shape.type, planned_.all()[1].shape, std::min(2U, problem.ranks - 1)),
        v_(job, "v_of_peers", block_.shape.type, planned_.all()[2].shape, std::min(2U, problem.ranks - 1)),
        partials_(job, "partials", block_.shape.type, planned_.all()[3].shape, problem.ranks) {
    job.buffers.push_back({"statistics", DataType::kF32, {problem.ranks, rows_, 2}, Buffer::Role::kOutput});
    plan_.splits = 1;
  }

  const GpuAttentionPlan& plan() const { return plan_; }

  GpuLaunch steps() const {
    GpuLaunch steps;
    std::vector<std::size_t> attended;
    std::vector<std::size_t> passed;
    for (unsigned turn = 0; turn < problem_.ranks; ++turn) {
      if (turn != 0) {
        GpuStep keys = pass("k", k_, turn);
        // The shard must have reached the rank before, and the one in its slot must have been used and passed on.
        if (turn >= 2) {
          keys.after_peers.push_back({passed.back(), {Peer::Kind::kShift, -1}});
        }
        if (turn >= 3) {
          keys.after = {attended[turn - 2]};
          keys.after_peers.push_back({passed.back(), {Peer::Kind::kShift, 1}});
        }
        steps.push_back(std::move(keys));
        passed.push_back(steps.size());
        steps.push_back(pass("v", v_, turn));
      }
      attended.push_back(steps.size());
      steps.push_back(attend(turn));
      steps.back().after.assign(passed.end() - (turn != 0 ? 1 : 0), passed.end());
    }
    steps.push_back({"merge", merge()});
    return steps;
  }

 private:
  static BufferArgument held(const char* name, const BlockSlots& slots, unsigned turn, Peer peer = {}) {
    return turn == 0 ? BufferArgument{name, 0, peer} : slots.at((turn - 1) % 2, peer);
  }

  GpuStep pass(const char* name, const BlockSlots& slots, unsigned turn) const {
    return {fmt::format("pass-{}{}", name, turn),
            PeerCopy{held(name, slots, turn - 1, {Peer::Kind::kShift, -1}), held(name, slots, turn),
                     planned_.all()[1].size()},
            kFetchStream};
  }

  GpuStep attend(unsigned turn) const {
    GpuStep step{fmt::format("attention{}", turn), NoWork{}};
    for (unsigned rank = 0; rank < problem_.ranks; ++rank) {
      step.by_rank.push_back(attend(turn, rank, step.flops));
    }
    step.work = step.by_rank.front();
    return step;
  }

  /// Nothing if the rank's queries see none of the keys that it has in that turn.
  GpuWork attend(unsigned turn, unsigned rank, std::uint64_t& flops) const {
    const hal::AttentionShape& whole = problem_.whole.shape;
    const std::uint64_t first_query = std::min(rank * problem_.queries(), whole.q_len);
    const std::uint64_t queries = std::min(problem_.queries(), whole.q_len - first_query);
    const std::uint64_t first_key =
        std::min((rank + problem_.ranks - turn) % problem_.ranks * problem_.keys(), whole.kv_len);
    const std::uint64_t keys = std::min(problem_.keys(), whole.kv_len - first_key);
    const auto seen_by = [&](std::uint64_t query) {
      return std::clamp(whole.reach(whole.kv_len, first_query + query + 1), first_key, first_key + keys) - first_key;
    };
    if (queries == 0 || seen_by(queries - 1) == 0) {
      return NoWork{};
    }
    for (std::uint64_t query = 0; query < queries; ++query) {
      flops += 4 * whole.batch * block_.heads() * whole.dim * seen_by(query);
    }
    AttentionProblem part = block_;
    part.shape.kv_len = keys;
    part.shape.causal = seen_by(0) < keys;
    GpuAttentionPlan plan = plan_;
    // Each difference is between the last key and the last query, of the whole and of the part.
    plan.ahead =
        static_cast<std::int32_t>((whole.kv_len - first_key - keys) - (whole.q_len - first_query - part.shape.q_len));
    KernelCall call = std::get<KernelCall>(gpu_attention_steps(part, planned_, plan).front().work);
    call.shipped.insert(0, part.shape.causal && plan.ahead != 0 ? "part_" : "");
    return moved_to(std::move(call), planned_.all(),
                    {{"k", held("k", k_, turn)},
                     {"v", held("v", v_, turn)},
                     {"o", partials_.at(turn)},
                     {"row_statistics", {"statistics", turn * rows_ * 2 * sizeof(float)}}});
  }

  KernelCall merge() const {
    constexpr unsigned kThreads = 256;
    constexpr std::uint64_t kPack = 16;
    const hal::AttentionShape& shape = block_.shape;
    const bool aligned = shape.token_bytes() % kPack == 0;
    const std::uint64_t blocks = ceil_div(rows_ * (aligned ? shape.token_bytes() / kPack : shape.dim), kThreads);
    require(blocks <= INT32_MAX, "attention", "o needs more blocks than a grid can have; use smaller sizes");
    return {.shipped = "attention_merge",
            .entry = fmt::format("merge_{}{}", aligned ? "" : "unaligned_", name_of(shape.type)),
            .grid = {static_cast<unsigned>(blocks)},
            .block = {kThreads},
            .arguments = {{partials_.at(0)},
                          u64_argument(partials_.pitch().count() / hal::size_of(shape.type)),
                          buffer_argument("statistics"),
                          buffer_argument("o"),
                          u32_argument(problem_.ranks),
                          u32_argument(rows_),
                          u32_argument(shape.dim),
                          f32_argument(block_.scale())}};
  }

  const ShardedAttention& problem_;
  AttentionProblem block_;
  GpuAttentionPlan plan_;
  std::uint64_t rows_;
  AttentionBuffers planned_;
  BlockSlots k_;
  BlockSlots v_;
  BlockSlots partials_;
};

}  // namespace

void plan_sharded_gpu_attention(const GpuConfig& gpu, const ShardedAttention& problem, const WorkloadRequest& request,
                                Job& job) {
  if (request.kernel == "naive" || request.kernel == "split-kv") {
    throw InputError(fmt::format("--kernel {}: ring attention runs on mma, wgmma or general", request.kernel));
  }
  require_countable_attention(problem.whole);
  const GpuRingAttention ring(gpu, problem, request, job);
  job.launch = ring.steps();
  const AttentionProblem block = block_of(problem);
  std::ranges::copy(gpu_attention_notes(block, ring.plan()), std::back_inserter(job.notes));
  job.notes.push_back(
      fmt::format("copy engines pass k and v round the ring meanwhile; each turn's o is rounded to {}, "
                  "and a last kernel merges them",
                  name_of(block.shape.type)));
  if (block.shape.causal) {
    job.notes.emplace_back("the shards are in order, so with --causal the last rank has the most to do");
  }
  job.lower_bound =
      collective_bound(gpu.cluster, {.kind = CollectiveKind::kAllGather,
                                     .type = block.shape.type,
                                     .elements = 2 * element_count(job.buffers[1].shape) * problem.ranks});
  // Rounding a turn's o is as much as so many roundings in f32, which the check counts twice.
  constexpr std::uint64_t kOfMerging = 8;
  AttentionRoundings roundings = gpu_attention_roundings(block.shape, ring.plan());
  roundings.sum += kOfMerging * (problem.ranks + 1) +
                   ceil_div(std::uint64_t{1} << 22U, std::uint64_t{1} << format_of(block.shape.type).fraction_bits);
  job.check = [whole = problem.whole, roundings](const Tensors& tensors) {
    return check_attention(whole, roundings, tensors);
  };
}

}  // namespace systole
