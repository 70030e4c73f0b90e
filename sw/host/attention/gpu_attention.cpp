#include <fmt/core.h>

#include <systole/common/errors.hpp>
#include <systole/host/attention/attention_buffers.hpp>
#include <systole/host/attention/attention_check.hpp>
#include <systole/host/attention/gpu_attention.hpp>
#include <systole/host/attention/gpu_attention_plan.hpp>
#include <systole/host/attention/gpu_attention_steps.hpp>

namespace systole {
namespace {

using GpuUnit = GpuAttentionPlan::Unit;

/// The kernels count rows, keys and columns in 32 bits, and add such counts.
void require_countable(const Shape& factors, std::uint64_t most, std::string_view what) {
  if (element_count(factors) > most) {
    throw InputError(fmt::format("{} is {}, but the GPU's attention kernels count only to {}; use smaller sizes", what,
                                 element_count(factors), most));
  }
}

std::vector<Buffer> scratch_of(const AttentionProblem& problem, const GpuAttentionPlan& plan) {
  if (plan.naive) {
    return {AttentionBuffers::scores(problem)};
  }
  if (plan.splits == 1) {
    return {};
  }
  const std::uint64_t rows = problem.shape.batch * problem.heads() * problem.shape.q_len;
  return {{"partials", DataType::kF32, {plan.splits, rows, problem.shape.dim}, Buffer::Role::kOutput},
          {"statistics", DataType::kF32, {plan.splits, rows, 2}, Buffer::Role::kOutput}};
}

std::string blocks_note(const GpuAttentionPlan& plan) {
  const std::string_view on = plan.unit == GpuUnit::kLanes ? "the f32 lanes"
                              : plan.unit == GpuUnit::kMma ? "mma"
                                                           : "wgmma";
  return fmt::format("blocks of rows {}, keys {}, columns {}, splits {}, on {}; the scores {}", plan.rows, plan.keys,
                     plan.width, plan.splits, on, plan.naive ? "go through HBM" : "stay in the SM");
}

}  // namespace

AttentionRoundings gpu_attention_roundings(const hal::AttentionShape& shape, const GpuAttentionPlan& plan) {
  // An exponential may be off by two ulps, so it counts four times; with its products, each step and split adds six.
  constexpr std::uint64_t kOfRescaling = 6;
  // The weight's own exponential and boost, the sum across lanes, and the division.
  constexpr std::uint64_t kOthers = 32;
  const std::uint64_t steps = ceil_div(shape.kv_len, plan.keys * plan.splits);
  const std::uint64_t rescaling = kOfRescaling * (steps + plan.splits) + kOthers;
  if (plan.unit == GpuUnit::kLanes) {
    return {shape.dim, steps * plan.keys + rescaling};
  }
  // Tensor cores truncate, which counts twice. These kernels flush subnormal weights.
  return {2 * shape.dim, 2 * steps * plan.keys + rescaling, 0x1p-126};
}

std::vector<std::string> gpu_attention_notes(const AttentionProblem& problem, const GpuAttentionPlan& plan) {
  std::vector<std::string> notes{blocks_note(plan)};
  if (!plan.why_no_tensors.empty()) {
    notes.push_back(
        fmt::format("this runs on the f32 lanes, far below the tensor cores' peak: {}", plan.why_no_tensors));
  }
  if (problem.page_size != 0) {
    notes.push_back(fmt::format("K and V are gathered from pages of {} tokens", problem.page_size));
  }
  if (problem.append) {
    notes.emplace_back(
        "the last q-len tokens of each sequence are first appended to the cache, by a kernel of its own");
  }
  if (hal::size_of(problem.shape.type) == 1) {
    notes.push_back(fmt::format("o is rounded to {} too", name_of(problem.shape.type)));
  }
  return notes;
}

void require_countable_attention(const AttentionProblem& problem) {
  constexpr std::uint64_t kMostCounted = 1U << 30U;
  const hal::AttentionShape& shape = problem.shape;
  require_countable({shape.batch, problem.heads(), shape.q_len}, kMostCounted, "batch * heads * q-len");
  require_countable({shape.kv_len}, kMostCounted, "kv-len");
  require_countable({shape.kv_heads, shape.dim}, kMostCounted, "kv-heads * head-dim");
}

Job gpu_attention_job(const WorkloadRequest& request, const GpuConfig& gpu, Bytes memory) {
  const AttentionProblem problem = AttentionProblem::from(request);
  const hal::AttentionShape& shape = problem.shape;
  require_countable_attention(problem);
  const GpuAttentionPlan plan = plan_gpu_attention(gpu, problem, request.kernel);
  const AttentionBuffers buffers(problem, request, scratch_of(problem, plan), memory);
  require_countable({buffers.pages(), shape.kv_heads, buffers.page_size()}, INT32_MAX, "the cache's tokens * kv-heads");
  Job job;
  job.name = "attention";
  job.summary = problem.summary();
  job.notes = gpu_attention_notes(problem, plan);
  job.buffers = buffers.all();
  job.launch = gpu_attention_steps(problem, buffers, plan);
  job.flops = problem.flops();
  job.flop_type = shape.type;
  job.check = [problem, roundings = gpu_attention_roundings(shape, plan)](const Tensors& tensors) {
    return check_attention(problem, roundings, tensors);
  };
  return job;
}

}  // namespace systole
