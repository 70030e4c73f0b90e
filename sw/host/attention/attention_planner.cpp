#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <systole/common/errors.hpp>
#include <systole/config/quantity.hpp>
#include <systole/hal/kernels/matmul_arguments.hpp>
#include <systole/host/attention/attention_planner.hpp>
#include <systole/host/estimates.hpp>
#include <utility>

namespace systole {
namespace {

using hal::AttentionArguments;
using hal::AttentionBlocks;

/// Of the plans this close to the best, the one that asks least of HBM and of the scalar core wins.
constexpr double kAsGood = 1.01;

// Larger blocks gain nothing, even on the largest arrays.
constexpr std::uint64_t kMostRows = 8192;
constexpr std::uint64_t kMostKeys = 8192;

/// Whole granules, and powers of two below one for a small VMEM.
std::vector<std::uint64_t> sizes_up_to(std::uint64_t most, std::uint64_t length, std::uint64_t granule) {
  std::vector<std::uint64_t> sizes = block_sizes(length, granule);
  for (std::uint64_t size = 1; size < std::min(granule, length); size *= 2) {
    sizes.push_back(size);
  }
  std::erase_if(sizes, [&](std::uint64_t size) { return size > most; });
  return sizes;
}

/// How many tasks in a row must go to one core. Nothing orders one core against another, so the core that appends to a
/// head of the cache must be the only one to read it.
std::uint64_t tasks_together(const AttentionArguments& whole, const hal::AttentionTasks& tasks) {
  return whole.k.fresh != 0 ? tasks.sharing_keys() : 1;
}

/// Sequences that are alike are just more heads, so that one step may span several.
AttentionArguments folded(AttentionArguments whole) {
  if (whole.page_table == 0 && whole.lengths == 0 && whole.mask_stride == 0) {
    whole.shape.kv_heads *= std::exchange(whole.shape.batch, 1);
  }
  return whole;
}

struct Candidate {
  AttentionBlocks blocks;
  double cycles;
  double effort;
};

/// Each unit's cycles for one step.
struct StepEstimate {
  double fetch;
  double score;
  double softmax;
  double weigh;
  double merge;
  double interval;  ///< From one step to the next, once the pipeline is full.
};

/// The steps that a task takes, on average.
struct Walk {
  double full = 0;
  double ragged = 0;
  double ragged_keys = 0;  ///< In all.
};

class ChipModel {
 public:
  ChipModel(const TpuConfig& tpu, const AttentionArguments& whole, std::span<const std::int32_t> lengths)
      : tpu_(tpu), whole_(whole), lengths_(lengths) {}

  /// The best that fit VMEM with one of these numbers of keys. Throws InputError if none does.
  AttentionBlocks choose(std::span<const std::uint64_t> all_keys) const {
    std::vector<Candidate> candidates;
    const auto kv_heads = sizes_up_to(kMostRows, shape_.kv_heads, 1);
    for (const auto& [heads, queries] : row_blocks()) {
      for (const std::uint64_t keys : all_keys) {
        const Walk walk = walk_of(queries, keys);
        for (const std::uint64_t together : kv_heads) {
          const AttentionBlocks blocks{together, heads, queries, keys};
          if (blocks.rows() <= kMostRows && vmem_for(blocks) <= core_.vmem.size) {
            candidates.push_back(best_grid(blocks, walk));
          }
        }
      }
    }
    if (candidates.empty()) {
      throw InputError(fmt::format("vmem.size is {}, too small for one query and one key of head-dim {}; {} would do",
                                   to_text(core_.vmem.size), shape_.dim,
                                   to_text(Bytes{round_up(vmem_for({}).count(), 1024)})));
    }
    const double limit = std::ranges::min(candidates, {}, &Candidate::cycles).cycles * kAsGood;
    return std::ranges::min(candidates, {}, [&](const auto& one) { return std::pair(one.cycles > limit, one.effort); })
        .blocks;
  }

  std::vector<std::uint64_t> key_blocks() const {
    return sizes_up_to(kMostKeys, shape_.kv_len, std::max(granules_.n, granules_.k));
  }

  std::uint64_t length(std::uint64_t sequence) const {
    return lengths_.empty() ? shape_.kv_len : static_cast<std::uint64_t>(lengths_[sequence]);
  }

 private:
  Bytes vmem_for(const AttentionBlocks& blocks) const {
    return Bytes{hal::AttentionVmem(shape_, blocks, whole_.mask != 0).bytes};
  }

  /// Heads and queries. Taking a group whole shares its keys, and wastes least under a causal mask.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> row_blocks() const {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> blocks;
    for (const std::uint64_t queries :
         sizes_up_to(kMostRows / shape_.group, shape_.q_len, granules_.m / std::gcd(granules_.m, shape_.group))) {
      blocks.emplace_back(shape_.group, queries);
    }
    for (const std::uint64_t heads : sizes_up_to(std::min(kMostRows, shape_.group - 1), shape_.group, 1)) {
      blocks.emplace_back(heads, 1);
    }
    return blocks;
  }

  Walk walk_of(std::uint64_t queries, std::uint64_t keys) const {
    constexpr std::uint64_t kSamples = 32;
    const std::uint64_t blocks = ceil_div(shape_.q_len, queries);
    const std::uint64_t tasks = blocks * std::max<std::uint64_t>(lengths_.size(), 1);
    const std::uint64_t samples = std::min(kSamples, tasks);
    Walk walk;
    for (std::uint64_t i = 0; i < samples; ++i) {
      const std::uint64_t task = scale_down(tasks, 2 * i + 1, 2 * samples);
      const std::uint64_t end = std::min(shape_.q_len, (task / (tasks / blocks) + 1) * queries);
      const std::uint64_t reach = std::max<std::uint64_t>(1, shape_.reach(length(task % (tasks / blocks)), end));
      const std::uint64_t full = reach / keys;
      walk.full += real(full) / real(samples);
      walk.ragged += reach % keys != 0 ? 1 / real(samples) : 0;
      walk.ragged_keys += real(reach % keys) / real(samples);
    }
    return walk;
  }

  Candidate best_grid(AttentionBlocks blocks, const Walk& walk) const {
    const std::uint64_t parts = core_.mxu_count / std::gcd<std::uint64_t>(core_.mxu_count, blocks.kv_heads);
    Candidate best{blocks, INFINITY, 0};
    for (blocks.down = parts; blocks.down > 0; --blocks.down) {
      if (parts % blocks.down == 0) {
        blocks.across = parts / blocks.down;
        best = std::ranges::min(best, estimate(blocks, walk), {}, &Candidate::cycles);
      }
    }
    return best;
  }

  struct Product {
    double cycles;
    double commands;
    double read_bytes;
  };

  Product product(const AttentionBlocks& blocks, std::uint64_t n, std::uint64_t k) const {
    const std::uint64_t m = blocks.heads * blocks.queries;
    const ProductShape part{hal::share_of(m, blocks.down, granules_.m), hal::share_of(n, blocks.across, granules_.n),
                            k};
    const std::uint64_t commands = blocks.kv_heads * ceil_div(m, part.m) * ceil_div(n, part.n);
    const ProductEstimate one = estimate_product(core_.mxu, part, shape_.type);
    return {one.cycles * real(ceil_div(commands, core_.mxu_count)), real(commands), one.read_bytes * real(commands)};
  }

  /// A VPU command with so many operations for each register of its tile, and a reduction's latency twice over.
  double vector(std::uint64_t rows, std::uint64_t cols, double alu, double transcendental) const {
    const VpuConfig& vpu = *core_.vpu;
    const double each = std::max(
        {alu / vpu.alu.count, 2.0 / vpu.load.count, 1.0 / vpu.store.count, transcendental / vpu.transcendental.count});
    constexpr double kRegistersForEachRow = 3;
    return real(ceil_div(rows, vpu.sublanes)) * (real(ceil_div(cols, vpu.lanes)) + kRegistersForEachRow) * each +
           2 * (vpu.cross_lane.latency + core_.vmem.latency).real();
  }

  StepEstimate step(const AttentionBlocks& blocks, std::uint64_t keys, double steps, const Estimates& rates) const {
    const Product score = product(blocks, keys, shape_.dim);
    const Product weigh = product(blocks, shape_.dim, keys);
    const double scores = real(blocks.rows() * keys);
    const double sums = real(blocks.rows() * shape_.dim * sizeof(float));
    const std::uint64_t kv_bytes = 2 * blocks.kv_heads * keys * shape_.token_bytes();
    const double stored = whole_.scores != 0 ? rates.copy(2 * blocks.rows(), keys * sizeof(float), false) : 0;
    StepEstimate one{
        .fetch =
            rates.copy(1, kv_bytes, true) + rates.copy(2 * blocks.rows(), shape_.token_bytes(), true) / steps + stored,
        .score = score.cycles,
        .softmax = vector(blocks.rows(), keys, shape_.causal ? 4 + 6 / std::max(steps, 1.0) : 4, 1),
        .weigh = weigh.cycles,
        .merge = vector(blocks.rows(), shape_.dim, 2, 0),
        .interval = 0,
    };
    const double copies = 2 * real(ceil_div(keys, whole_.page_size));
    const double page = rates.copy_latency() + 2 * one.fetch / copies;
    const double latency = array_latency(core_.mxu);
    // While the scalar core waits for room in the MXUs' queues, it starts no copy.
    const double unqueued =
        std::max(0.0, 1 - core_.mxu_count * core_.mxu.queue_depth / (score.commands + weigh.commands));
    one.interval = std::max({
        one.score + one.weigh,
        one.softmax + one.merge + latency,
        one.fetch + unqueued * (one.score + one.weigh) / 2,
        (one.fetch + rates.copy_latency() + std::max(one.score, one.weigh) + latency) / 2,
        (copies / 2 + (score.commands + weigh.commands) / 2 + 5) * rates.issue(),
        // Small pages keep too few bytes in flight, and none while other commands are being queued.
        copies > 2 ? std::max(one.fetch, copies * page / 2 / core_.dma.queue_depth) + 4 * rates.issue() : 0,
        rates.vmem(score.read_bytes + weigh.read_bytes + 8 * scores + 2 * sums,
                   scores * real(sizeof(float) + hal::size_of(shape_.type)) + 2 * sums + real(kv_bytes)),
    });
    return one;
  }

  Candidate estimate(const AttentionBlocks& blocks, const Walk& walk) const {
    const hal::AttentionTasks tasks(shape_, blocks);
    const std::uint64_t together = tasks_together(whole_, tasks);
    const std::uint64_t cores = std::min<std::uint64_t>(tpu_.cores, tasks.size() / together);
    const Estimates rates(tpu_, static_cast<unsigned>(cores));
    const double steps = walk.full + walk.ragged;
    const StepEstimate full = step(blocks, blocks.keys, steps, rates);
    double task = walk.full * full.interval;
    StepEstimate ends = full;
    if (walk.ragged > 0) {
      const StepEstimate ragged =
          step(blocks, static_cast<std::uint64_t>(std::lround(walk.ragged_keys / walk.ragged)), steps, rates);
      // Around a short step, the MXUs have less work to hide a long softmax behind.
      const double exposed = std::max(0.0, full.softmax + full.merge - (full.interval + ragged.interval) / 2);
      task += walk.ragged * (ragged.interval + std::min(walk.full, 2.0) * exposed);
      ends = walk.full > 0 ? full : ragged;
    }
    // Causal tasks differ, so cores are even only if each gets whole heads.
    const bool uneven = shape_.causal && together == 1 && tasks.size() / tasks.sharing_keys() % cores != 0;
    const double share = real(ceil_div(tasks.size() / together, cores) * together) + (uneven ? 0.5 : 0);
    const double fill = ends.fetch + ends.score + ends.softmax + ends.weigh + ends.merge - ends.interval;
    const double first_and_last = rates.copy(2 * blocks.rows(), shape_.token_bytes(), true) * (1 - 1 / steps);
    const double latencies = 2 * (rates.copy_latency() + array_latency(core_.mxu));
    return {blocks, share * task + std::max(fill, 0.0) + first_and_last + latencies,
            real(tasks.size()) * steps * (full.fetch + 10 * rates.issue())};
  }

  const TpuConfig& tpu_;
  const TensorCoreConfig& core_ = tpu_.core;
  const AttentionArguments& whole_;
  const hal::AttentionShape& shape_ = whole_.shape;
  std::span<const std::int32_t> lengths_;
  hal::Granules granules_ = hal::Granules::of(core_.mxu.array.rows, core_.mxu.array.cols,
                                              static_cast<std::uint64_t>(core_.mxu.array.dataflow));
};

/// Cuts the tasks into runs that compute about as many scores.
void share_tasks(const ChipModel& model, std::vector<AttentionArguments>& cores) {
  const AttentionArguments whole = cores[0];
  const hal::AttentionTasks tasks(whole.shape, whole.blocks);
  if (cores.size() == 1) {
    cores[0].tasks = {0, tasks.size()};
    return;
  }
  const std::uint64_t together = tasks_together(whole, tasks);
  const auto work = [&](std::uint64_t first, std::uint64_t count) {
    double scores = 0;
    for (std::uint64_t i = first; i < first + count; ++i) {
      const hal::AttentionTask task = tasks[i];
      const std::uint64_t keys = whole.shape.reach(model.length(task.sequence), task.queries.start + task.queries.size);
      scores += real(task.rows() * (keys + whole.shape.dim));
    }
    return scores;
  };
  double left = work(0, tasks.size());
  std::uint64_t next = 0;
  for (std::size_t core = 0; core < cores.size(); ++core) {
    const bool last = core + 1 == cores.size();
    const double fair = left / real(cores.size() - core);
    const std::uint64_t first = next;
    for (double taken = 0; next < tasks.size(); next += together) {
      const double more = work(next, together);
      if (!last && next > first && taken + more / 2 > fair) {
        break;
      }
      taken += more;
      left -= more;
    }
    cores[core].tasks = {first, next - first};
  }
}

}  // namespace

std::vector<AttentionArguments> plan_attention(const TpuConfig& tpu, const AttentionArguments& whole,
                                               std::span<const std::int32_t> lengths) {
  if (tpu.core.semaphores < AttentionArguments::kSemaphores) {
    throw InputError(fmt::format("semaphores is {}, but the attention kernel needs {}", tpu.core.semaphores,
                                 AttentionArguments::kSemaphores));
  }
  // Only the block of keys changes how a result is rounded. Choosing it for a plain cache gives any other the same
  // bits.
  AttentionArguments plain = whole;
  plain.page_size = whole.shape.kv_len;
  plain.page_table = plain.k.fresh = 0;
  plain = folded(plain);
  const ChipModel plain_model(tpu, plain, lengths);
  AttentionArguments plan = folded(whole);
  plan.blocks = plain_model.choose(plain_model.key_blocks());
  const ChipModel model(tpu, plan, lengths);
  if (whole.page_table != 0 || whole.k.fresh != 0) {
    plan.blocks = model.choose({&plan.blocks.keys, 1});
  }
  std::vector<AttentionArguments> cores(tpu.cores, plan);
  share_tasks(model, cores);
  return cores;
}

}  // namespace systole
