#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <systole/common/errors.hpp>
#include <systole/host/attention/attention.hpp>
#include <systole/host/attention/attention_buffers.hpp>
#include <systole/host/attention/attention_check.hpp>
#include <systole/host/attention/attention_planner.hpp>
#include <systole/host/attention/gpu_attention.hpp>
#include <systole/host/operand_type.hpp>
#include <systole/host/sharded/gpu_sharded.hpp>
#include <systole/host/sharded/tpu_ring_attention.hpp>
#include <systole/numerics/passes.hpp>

namespace systole {
namespace {

const TpuConfig& tpu_with_vpu(const PlatformConfig& platform) {
  const auto* tpu = std::get_if<TpuConfig>(&platform);
  if (tpu == nullptr || !tpu->core.vpu) {
    throw InputError(
        "attention needs a vector unit for its softmax, and this platform has no VPU, only matrix units; try -p "
        "tpu-v5e");
  }
  if (!tpu->core.mxu.floats) {
    throw InputError("attention multiplies floats, but this platform's MXU takes only i8; try --set mxu.floats=true");
  }
  return *tpu;
}

hal::AttentionArguments arguments_of(const AttentionProblem& problem, const AttentionBuffers& buffers) {
  return {
      .shape = problem.shape,
      .q = buffers.address("q"),
      .o = buffers.address("o"),
      .k = buffers.cache("k"),
      .v = buffers.cache("v"),
      .page_size = buffers.page_size(),
      .page_table = buffers.address("page_table"),
      .lengths = buffers.address("lengths"),
      .mask = buffers.address("mask"),
      .mask_stride = problem.mask_stride(),
      .scores = buffers.address("scores"),
      .scale = problem.scale(),
  };
}

/// Within a fold, and then once for each fold and pass.
std::uint64_t additions(const ArrayConfig& array, std::uint64_t k, DataType type) {
  const std::uint64_t fold = array.dataflow == Dataflow::kOutputStationary ? k : std::min<std::uint64_t>(k, array.rows);
  return fold + ceil_div(k, fold) * passes_of(type);
}

AttentionRoundings roundings_of(const TensorCoreConfig& core, const hal::AttentionArguments& plan) {
  const std::uint64_t keys = plan.blocks.keys;
  const std::uint64_t on_vpu = ceil_div(keys, core.vpu->lanes) + std::bit_width(core.vpu->lanes);
  // An exponential counts twice. Each step adds one, a product and a sum; the weight and the division add as much.
  const std::uint64_t steps = ceil_div(plan.shape.kv_len, keys) + 2;
  return {additions(core.mxu.array, plan.shape.dim, plan.shape.type),
          std::max(on_vpu, additions(core.mxu.array, keys, plan.shape.type)) + 4 * steps};
}

std::vector<std::string> notes_on(const AttentionProblem& problem, std::span<const hal::AttentionArguments> cores) {
  const hal::AttentionBlocks& blocks = cores[0].blocks;
  std::vector<std::string> notes{fmt::format(
      "blocks of queries {}, keys {}, heads {}, kv-heads {}; the scores {}", blocks.queries, blocks.keys,
      blocks.heads * blocks.kv_heads, blocks.kv_heads, cores[0].scores != 0 ? "go through HBM" : "stay in VMEM")};
  if (problem.page_size != 0) {
    notes.push_back(fmt::format("K and V are gathered from pages of {} tokens", problem.page_size));
  }
  const auto idle = std::ranges::count_if(cores, [](const auto& core) { return core.tasks.size == 0; });
  if (problem.append) {
    notes.push_back(fmt::format("the last q-len tokens of each sequence are first appended to the cache{}",
                                idle > 0 ? "; cores cannot then share a kv-head, so some are idle" : ""));
  }
  if (hal::size_of(problem.shape.type) == 1) {
    notes.push_back(fmt::format("the softmax's weights and o are rounded to {} too", name_of(problem.shape.type)));
  }
  return notes;
}

Job ring_attention_job(const WorkloadRequest& request, const PlatformConfig& platform) {
  const ShardedAttention problem = ShardedAttention::from(request);
  Job job = problem.job();
  if (const auto* gpu = std::get_if<GpuConfig>(&platform)) {
    plan_sharded_gpu_attention(*gpu, problem, request, job);
    return job;
  }
  const TpuConfig& tpu = tpu_with_vpu(platform);
  request.expect_kernel("a slice of TPUs", {"ring"});
  hal::AttentionArguments shard = plan_tpu_ring_attention(tpu, request.slice, problem, job);
  job.notes.push_back(notes_on(problem.whole, {&shard, 1}).front());
  note_operand_type(tpu.core.mxu, shard.shape.type, job);
  // Every shard may end in a short block.
  shard.shape.kv_len = problem.ranks * round_up(problem.keys(), shard.blocks.keys);
  job.check = [whole = problem.whole, roundings = roundings_of(tpu.core, shard)](const Tensors& tensors) {
    return check_attention(whole, roundings, tensors);
  };
  return job;
}

Job plan(const WorkloadRequest& request, const PlatformConfig& platform) {
  if (request.slice.chips() > 1) {
    return ring_attention_job(request, platform);
  }
  if (const auto* gpu = std::get_if<GpuConfig>(&platform)) {
    return gpu_attention_job(request, *gpu, device_memory_of(platform));
  }
  const TpuConfig& tpu = tpu_with_vpu(platform);
  request.expect_kernel("a TPU", {"streaming", "naive"});
  const AttentionProblem problem = AttentionProblem::from(request);
  const std::vector<Buffer> scratch(request.kernel == "naive" ? 1 : 0, AttentionBuffers::scores(problem));
  const AttentionBuffers buffers(problem, request, scratch, device_memory_of(platform));
  const std::vector<hal::AttentionArguments> cores =
      plan_attention(tpu, arguments_of(problem, buffers), problem.lengths);
  FirmwareLaunch launch{"attention", {}};
  for (const hal::AttentionArguments& core : cores) {
    launch.add_core(core);
  }
  Job job;
  job.name = "attention";
  job.summary = problem.summary();
  job.notes = notes_on(problem, cores);
  note_operand_type(tpu.core.mxu, problem.shape.type, job);
  job.buffers = buffers.all();
  job.launch = launch;
  job.flops = problem.flops();
  job.flop_type = problem.shape.type;
  job.check = [problem, roundings = roundings_of(tpu.core, cores[0])](const Tensors& tensors) {
    return check_attention(problem, roundings, tensors);
  };
  return job;
}

}  // namespace

Workload attention_workload() {
  return {
      .name = "attention",
      .about = "o = softmax(q * k' / sqrt(dim)) * v, each [batch, heads, length, dim]",
      .options = {{"batch", "N", "sequences (default 1)"},
                  {"heads", "N", "heads of q and o"},
                  {"kv-heads", "N", "heads of k and v, which groups of heads share; by default as many"},
                  {"q-len", "N", "queries in a sequence; by default kv-len"},
                  {"kv-len", "N", "keys in a sequence, or the most if --in lengths=FILE gives each; by default q-len"},
                  {"head-dim", "N", "the size of a head"},
                  {"dtype", "TYPE", "a float type; by default that of the files, else bf16"},
                  {"causal", "", "each query sees the keys up to its own; the last sees the last"},
                  {"page-size", "N", "keep k and v in shuffled pages of N tokens"},
                  {"append-kv", "", "first write each sequence's last q-len tokens into the cache"}},
      .inputs = {"q", "k", "v", "mask", "lengths", "page_table"},
      .kernels = {"streaming", "naive", "wgmma", "mma", "split-kv", "general", "ring"},
      .plan = plan,
      .runs_on_slices = true,
  };
}

}  // namespace systole
