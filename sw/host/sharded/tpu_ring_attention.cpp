#include <algorithm>
#include <systole/host/attention/attention_planner.hpp>
#include <systole/host/collective/collective_bound.hpp>
#include <systole/host/sharded/tour.hpp>
#include <systole/host/sharded/tpu_ring_attention.hpp>

namespace systole {
namespace {

using hal::RingAttentionArguments;

/// Each core's blocks and tasks. Most shards are seen whole or not at all, so they are chosen as if there were no mask.
std::vector<hal::AttentionArguments> plan_one_shard(TpuConfig tpu, const ShardedAttention& problem) {
  hal::AttentionArguments shard{
      .shape = problem.whole.shape, .page_size = problem.keys(), .scale = problem.whole.scale()};
  shard.shape.q_len = problem.queries();
  shard.shape.kv_len = problem.keys();
  shard.shape.causal = false;
  for (const Bytes vmem = tpu.core.vmem.size;; tpu.core.vmem.size = tpu.core.vmem.size * 3 / 4) {
    std::vector<hal::AttentionArguments> cores = plan_attention(tpu, shard, {});
    if (Bytes{RingAttentionArguments{.shard = cores[0]}.vmem_bytes()} <= vmem) {
      for (hal::AttentionArguments& core : cores) {
        core.shape.causal = problem.whole.shape.causal;
      }
      return cores;
    }
  }
}

/// See RingAttentionArguments::later.
Buffer later_ranks(const Tour& tour, unsigned ranks) {
  std::vector<std::uint32_t> table(std::size_t{ranks} * ranks);
  for (unsigned rank = 0; rank < ranks; ++rank) {
    const hal::TourPlace place = tour.place(rank);
    std::uint32_t least = ranks;
    for (std::uint32_t index = ranks; index-- > 0;) {
      table[std::size_t{rank} * ranks + index] = least;
      const hal::TourPlace::Visit visit = place.visit(index);
      least = std::min(least, tour.rank_at(place.origin(visit.way, visit.distance)));
    }
  }
  return table_buffer("later", std::as_bytes(std::span(table)), ranks);
}

}  // namespace

hal::AttentionArguments plan_tpu_ring_attention(const TpuConfig& tpu, const Slice& slice,
                                                const ShardedAttention& problem, Job& job) {
  enum Index : std::uint8_t { kQ, kK, kV, kO, kAllKeys, kAllValues, kStates, kTour, kLater };
  require_semaphores_for("ring attention", tpu, RingAttentionArguments::kSemaphores);
  const Tour tour(slice);
  const std::vector<hal::AttentionArguments> cores = plan_one_shard(tpu, problem);
  const Bytes shard = job.buffers[kK].size();
  const std::uint64_t tasks = hal::AttentionTasks(cores[0].shape, cores[0].blocks).size();
  job.buffers.insert(
      job.buffers.end(),
      {scratch_buffer("gathered_k", shard * problem.ranks), scratch_buffer("gathered_v", shard * problem.ranks),
       scratch_buffer("states", Bytes{RingAttentionArguments{.shard = cores[0]}.state_slot()} * tasks), tour.table(),
       later_ranks(tour, problem.ranks)});
  place_buffers(job.buffers, tpu.hbm.size);
  const auto at = [&](Index index) { return job.buffers[index].address; };

  const hal::AttentionShape& whole = problem.whole.shape;
  FirmwareLaunch launch{.kernel = "ring_attention", .arguments = {}, .by_rank = true};
  for (unsigned rank = 0; rank < problem.ranks; ++rank) {
    for (hal::AttentionArguments core : cores) {
      core.q = at(kQ);
      core.o = at(kO);
      launch.add_core(RingAttentionArguments{
          .shard = core,
          .relay = {tour.place(rank, at(kTour)), {at(kK), at(kV)}, {at(kAllKeys), at(kAllValues)}, shard.count()},
          .kv_len = whole.kv_len,
          .last_seen = static_cast<std::int64_t>(whole.kv_len + (rank + 1) * problem.queries() - whole.q_len),
          .states = at(kStates),
          .later = at(kLater),
      });
    }
  }
  job.launch = launch;
  job.notes.emplace_back("the shards of k and v pass from chip to chip, both ways, while each is in use");
  if (whole.causal) {
    job.notes.emplace_back("the shards are contiguous, so under the causal mask later chips have more work");
  }
  const std::uint64_t keys_and_values = 2 * element_count(job.buffers[kK].shape) * problem.ranks;
  job.lower_bound = collective_bound(
      tpu, slice, {.kind = CollectiveKind::kAllGather, .type = whole.type, .elements = keys_and_values});
  return cores[0];
}

}  // namespace systole
