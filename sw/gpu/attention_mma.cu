// Streaming attention on mma, after FlashAttention-2 (Dao, 2023). V arrives during the first product of a step, and the
// next K during the second. The blocks along y split the keys, and leave partial results for attention_combine.
#include "attention/mma_block.cuh"

using namespace systole::gpu;

namespace {

/// `partials` is [splits, rows, dim], and `statistics` [splits, rows] of the greatest score and the sum of the weights.
template <class T, int Width, int Keys>
SYSTOLE_DEVICE void store_partial(const Problem& problem, const MmaBlock<T, Width, Keys>& block,
                                  const OnlineSoftmax<T>& softmax, const float (&sums)[Width / 2], float* partials,
                                  float2* statistics) {
#pragma unroll
  for (int which = 0; which < 2; ++which) {
    const float total = softmax.total(which);
    if (block.row(which) < 0) {
      continue;
    }
    const size_t row = size_t{blockIdx.y} * problem.rows() + block.row(which);
    if (first_column() == 0) {
      statistics[row] = {softmax.top(which), total};
    }
    auto* to = reinterpret_cast<float2*>(partials + row * problem.dim + first_column());
#pragma unroll
    for (int i = 2 * which; i < Width / 2; i += 4) {
      if (column_of_sum(i) < static_cast<int>(problem.dim)) {
        to[column_of_sum(i) / 2] = {sums[i], sums[i + 1]};
      }
    }
  }
}

template <int Width, int Keys, class T>
SYSTOLE_DEVICE void attend(const Problem& problem, const T* q, const T* k, const T* v, T* o, float* partials,
                           float2* statistics) {
  const Task task(problem);
  const MmaBlock<T, Width, Keys> block(task);
  const unsigned first_step = block.steps() * blockIdx.y / gridDim.y;
  const unsigned end_step = block.steps() * (blockIdx.y + 1) / gridDim.y;
  const int steps = sampled_bound<0>(end_step - first_step);

  // The last keys come first, since they are the ones that may be hidden.
  int first_key = (end_step - 1) * Keys;
  int keys = block.look_up(first_key);
  if (steps > 0) {
    block.fetch_q(q);
    block.fetch_k(k, keys);
  }
  const Visibility<Keys> visibility = block.visibility();
  OnlineSoftmax<T> softmax;
  float sums[Width / 2] = {};
#pragma unroll 1
  for (int step = 0; step < steps; ++step, first_key -= Keys) {
    float scores[Keys / 2];
    block.await();
    block.fetch_v(v, keys);
    keys = block.look_up(first_key - Keys);
    if (block.has_rows()) {
      lap<0>();
      block.score(scores);
    }
    block.await();
    if (step + 1 < steps) {
      block.fetch_k(k, keys);
    }
    if (block.has_rows()) {
      visibility.hide(scores, first_key);
      softmax.weigh(scores, problem.scale);
      softmax.rescale(sums);
      block.add_values(scores, sums);
    }
  }
  if (!block.has_rows()) {
    return;
  }
  if (gridDim.y > 1) {
    store_partial(problem, block, softmax, sums, partials, statistics);
  } else {
    softmax.normalize(sums);
    block.store(sums, o);
    if (problem.row_statistics != nullptr) {
      softmax.store_statistics(problem.row_statistics, block.row(0), block.row(1));
    }
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define ATTENTION_KERNEL(T, width, keys)                                                                              \
  MMA_KERNEL(width, keys)                                                                                             \
  attention_mma_##T##_##width##x##keys(const T* q, const T* k, const T* v, T* o, float* partials, float2* statistics, \
                                       Problem problem) {                                                             \
    attend<width, keys>(problem, q, k, v, o, partials, statistics);                                                   \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define ATTENTION_KERNELS(T) \
  ATTENTION_KERNEL(T, 64, 128) ATTENTION_KERNEL(T, 128, 128) ATTENTION_KERNEL(T, 128, 64) ATTENTION_KERNEL(T, 256, 64)
ATTENTION_KERNELS(bf16)
ATTENTION_KERNELS(f16)
