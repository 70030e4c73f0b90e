#include <fmt/core.h>

#include <algorithm>
#include <systole/hal/kernels/gpu_attention_tiles.hpp>
#include <systole/host/attention/gpu_attention_steps.hpp>
#include <systole/host/gpu/arguments.hpp>

namespace systole {
namespace {

class AttentionSteps {
 public:
  AttentionSteps(const AttentionProblem& problem, const GpuAttentionTensors& tensors, const GpuAttentionPlan& plan)
      : problem_(problem), shape_(problem.shape), tensors_(tensors), plan_(plan) {}

  GpuLaunch all() const {
    GpuLaunch steps;
    if (problem_.append) {
      steps.push_back({"append", append()});
    }
    const bool on_lanes = plan_.unit == GpuAttentionPlan::Unit::kLanes;
    const std::uint64_t flops = problem_.flops();
    if (plan_.naive) {
      steps.push_back(
          {.name = "scores", .work = on_lanes ? general(hal::ScorePass::kStore) : naive_scores(), .flops = flops / 2});
      steps.push_back(
          {.name = "values", .work = on_lanes ? general(hal::ScorePass::kLoad) : naive_values(), .flops = flops / 2});
      return steps;
    }
    steps.push_back(
        {.name = "attention", .work = on_lanes ? general(hal::ScorePass::kStream) : on_tensor_cores(), .flops = flops});
    if (plan_.splits > 1) {
      steps.push_back({"combine", combine()});
    }
    return steps;
  }

 private:
  /// Null if the job has no such buffer.
  GpuArgument pointer(const std::string& name) const {
    const auto found = tensors_.starts.find(name);
    return found != tensors_.starts.end() ? GpuArgument{found->second} : u64_argument(0);
  }

  GpuArgument fresh(const std::string& name) const {
    const BufferArgument& start = tensors_.starts.at(name);
    return buffer_argument(start.buffer, start.offset + tensors_.fresh);
  }

  /// As `Cache` in sw/gpu/attention/problem.cuh.
  GpuArgument cache() const {
    return {StructArgument{{pointer("page_table"), pointer("lengths"), u32_argument(shape_.kv_heads),
                            u32_argument(shape_.kv_len), u32_argument(tensors_.page_size),
                            u32_argument(ceil_div(shape_.kv_len, tensors_.page_size))}}};
  }

  /// As `Problem` there.
  GpuArgument problem() const {
    return {StructArgument{{cache(), pointer("mask"), u64_argument(problem_.mask_stride()), u32_argument(shape_.batch),
                            u32_argument(shape_.group), u32_argument(shape_.q_len), u32_argument(shape_.dim),
                            u32_argument(shape_.causal ? 1 : 0), u32_argument(plan_.tiles), u32_argument(plan_.section),
                            f32_argument(tensors_.scale), pointer("row_statistics"),
                            u32_argument(static_cast<std::uint32_t>(plan_.ahead))}}};
  }

  /// With a block for each tile, and the problem as its last argument.
  KernelCall tiled(std::string file, std::string entry, unsigned threads, std::vector<GpuArgument> arguments) const {
    arguments.push_back(problem());
    return {.shipped = std::move(file),
            .entry = std::move(entry),
            .grid = {static_cast<unsigned>(shape_.batch * shape_.kv_heads * plan_.tiles)},
            .block = {threads},
            .shared = plan_.shared,
            .arguments = std::move(arguments)};
  }

  KernelCall append() const {
    constexpr std::uint64_t kMostThreads = 512;
    return {.shipped = "attention_append",
            .entry = fmt::format("attention_append_b{}", 8 * hal::size_of(shape_.type)),
            .grid = {static_cast<unsigned>(shape_.batch * shape_.q_len)},
            .block = {static_cast<unsigned>(std::min(shape_.kv_heads * shape_.dim, kMostThreads))},
            .registers = 32,
            .arguments = {fresh("k"), fresh("v"), pointer("k"), pointer("v"), u32_argument(shape_.q_len),
                          u32_argument(shape_.dim), cache()}};
  }

  KernelCall general(hal::ScorePass pass) const {
    KernelCall call = tiled("attention_general", fmt::format("attention_general_{}", name_of(shape_.type)),
                            hal::GeneralAttentionTile::kThreads,
                            {pointer("q"), pointer("k"), pointer("v"), pointer("o"), pointer("scores"),
                             u32_argument(static_cast<unsigned>(pass)), u32_argument(plan_.width)});
    call.grid.y = pass == hal::ScorePass::kStore ? 1 : static_cast<unsigned>(ceil_div(shape_.dim, plan_.width));
    call.registers = 168;
    return call;
  }

  KernelCall on_mma(std::string file, std::string entry, std::vector<GpuArgument> arguments) const {
    KernelCall call = tiled(std::move(file), std::move(entry), hal::MmaAttentionTile::kThreads, std::move(arguments));
    call.registers = hal::MmaAttentionTile{plan_.width, plan_.keys}.blocks() == 2 ? 255 : 168;
    return call;
  }

  KernelCall naive_scores() const {
    KernelCall call =
        on_mma("attention_naive", fmt::format("attention_scores_{}_{}", name_of(shape_.type), plan_.width),
               {pointer("q"), pointer("k"), pointer("scores")});
    call.registers = 128;
    return call;
  }

  KernelCall naive_values() const {
    return on_mma("attention_naive", fmt::format("attention_values_{}_{}", name_of(shape_.type), plan_.width),
                  {pointer("scores"), pointer("v"), pointer("o")});
  }

  KernelCall on_tensor_cores() const {
    if (plan_.unit == GpuAttentionPlan::Unit::kWgmma) {
      return on_wgmma();
    }
    KernelCall call =
        on_mma("attention_mma", fmt::format("attention_mma_{}_{}x{}", name_of(shape_.type), plan_.width, plan_.keys),
               {pointer("q"), pointer("k"), pointer("v"), pointer("o"), pointer("partials"), pointer("statistics")});
    call.grid.y = static_cast<unsigned>(plan_.splits);
    return call;
  }

  KernelCall on_wgmma() const {
    using Tile = hal::WgmmaAttentionTile;
    const Shape queries{shape_.batch * problem_.heads(), shape_.q_len, shape_.dim};
    const Shape keys{tensors_.pages * shape_.kv_heads, tensors_.page_size, shape_.dim};
    const auto map = [this](const char* name, const Shape& shape, unsigned rows) {
      const BufferArgument& start = tensors_.starts.at(name);
      return GpuArgument{TensorMapArgument{.buffer = start.buffer,
                                           .box = {1, rows, hal::kPanelColumns},
                                           .swizzle = hal::kPanelRowBytes,
                                           .shape = shape,
                                           .offset = start.offset,
                                           .type = shape_.type}};
    };
    KernelCall call = tiled(
        "attention_wgmma_sm90", fmt::format("attention_wgmma_{}_{}", name_of(shape_.type), plan_.width), Tile::kThreads,
        {map("q", queries, Tile::kRows), map("k", keys, plan_.box_keys), map("v", keys, plan_.box_keys),
         map("o", queries, Tile::kGroupRows), u32_argument(plan_.box_keys)});
    call.registers = 168;
    return call;
  }

  KernelCall combine() const {
    constexpr unsigned kThreads = 128;
    const std::uint64_t rows = shape_.batch * problem_.heads() * shape_.q_len;
    return {.shipped = "attention_combine",
            .entry = fmt::format("attention_combine_{}", name_of(shape_.type)),
            .grid = {static_cast<unsigned>(ceil_div(rows * shape_.dim / 4, kThreads))},
            .block = {kThreads},
            .registers = 56,
            .arguments = {pointer("partials"), pointer("statistics"), pointer("o"), u32_argument(plan_.splits),
                          u32_argument(rows), u32_argument(shape_.dim), f32_argument(tensors_.scale)}};
  }

  const AttentionProblem& problem_;
  const hal::AttentionShape& shape_;
  const GpuAttentionTensors& tensors_;
  const GpuAttentionPlan& plan_;
};

}  // namespace

GpuLaunch gpu_attention_steps(const AttentionProblem& problem, const AttentionBuffers& buffers,
                              const GpuAttentionPlan& plan) {
  GpuAttentionTensors tensors{.pages = buffers.pages(), .page_size = buffers.page_size(), .scale = problem.scale()};
  for (const Buffer& buffer : buffers.all()) {
    tensors.starts[buffer.name] = {buffer.name};
  }
  if (problem.append) {
    tensors.fresh = buffers.cache("k").fresh - buffers.cache("k").pages;
  }
  return gpu_attention_steps(problem, tensors, plan);
}

GpuLaunch gpu_attention_steps(const AttentionProblem& problem, const GpuAttentionTensors& tensors,
                              const GpuAttentionPlan& plan) {
  return AttentionSteps(problem, tensors, plan).all();
}

}  // namespace systole
