// Attention on mma in two kernels, with the f32 scores in device memory between them.
#include "attention/mma_block.cuh"

using namespace systole::gpu;

namespace {

constexpr int kKeys = 64;

/// Calls `visit` with each of a thread's scores that belongs to a key and a query, and with its place in memory.
template <class Score, class Visit>
SYSTOLE_DEVICE void for_each_score(const Task& task, const int (&rows)[2], int first_key, Score* matrix,
                                   float (&scores)[kKeys / 2], Visit visit) {
  const int key = first_key + first_column();
#pragma unroll
  for (int which = 0; which < 2; ++which) {
    Score* row = matrix + int64_t{rows[which]} * task.problem.cache.kv_len + key;
    const int columns = rows[which] < 0 ? 0 : task.length - key;
#pragma unroll
    for (int i = 0; i < kKeys / 2; ++i) {
      if (row_of_sum(i) == which && column_of_sum(i) < columns) {
        visit(scores[i], row[column_of_sum(i)]);
      }
    }
  }
}

template <int Width, class T>
SYSTOLE_DEVICE void store_scores(const Problem& problem, const T* q, const T* k, float* matrix) {
  const Task task(problem);
  const MmaBlock<T, Width, kKeys> block(task);
  const int steps = sampled_bound<0>(block.steps());
  if (steps == 0) {
    return;
  }
  int first_key = (block.steps() - 1) * kKeys;
  block.fetch_q(q);
  block.fetch_k(k, block.look_up(first_key));
  const int rows[2] = {block.row(0), block.row(1)};
#pragma unroll 1
  for (int step = 0; step < steps; ++step, first_key -= kKeys) {
    lap<0>();
    const int keys = block.look_up(first_key - kKeys);
    float scores[kKeys / 2];
    block.await();
    block.score(scores);
    __syncthreads();
    if (step + 1 < steps) {
      block.fetch_k(k, keys);
    }
    for_each_score(task, rows, first_key, matrix, scores, [](float score, float& stored) { stored = score; });
  }
}

template <int Width, class T>
SYSTOLE_DEVICE void weigh_values(const Problem& problem, const float* matrix, const T* v, T* o) {
  const Task task(problem);
  const MmaBlock<T, Width, kKeys> block(task);
  const int steps = sampled_bound<0>(block.steps());
  int first_key = (block.steps() - 1) * kKeys;
  int keys = block.look_up(first_key);
  const int rows[2] = {block.row(0), block.row(1)};
  const Visibility<kKeys> visibility = block.visibility();
  OnlineSoftmax<T> softmax;
  float sums[Width / 2] = {};
#pragma unroll 1
  for (int step = 0; step < steps; ++step, first_key -= kKeys) {
    lap<0>();
    __syncthreads();
    block.fetch_v(v, keys);
    keys = block.look_up(first_key - kKeys);
    float scores[kKeys / 2] = {};
    for_each_score(task, rows, first_key, matrix, scores, [](float& score, float stored) { score = stored; });
    visibility.hide(scores, first_key);
    softmax.weigh(scores, problem.scale);
    softmax.rescale(sums);
    block.await();
    block.add_values(scores, sums);
  }
  softmax.normalize(sums);
  block.store(sums, o);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define NAIVE_KERNELS(T, width)                                                            \
  MMA_KERNEL(width, kKeys)                                                                 \
  attention_scores_##T##_##width(const T* q, const T* k, float* scores, Problem problem) { \
    store_scores<width>(problem, q, k, scores);                                            \
  }                                                                                        \
  MMA_KERNEL(width, kKeys)                                                                 \
  attention_values_##T##_##width(const float* scores, const T* v, T* o, Problem problem) { \
    weigh_values<width>(problem, scores, v, o);                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)
NAIVE_KERNELS(bf16, 64)
NAIVE_KERNELS(bf16, 128)
NAIVE_KERNELS(bf16, 256)
NAIVE_KERNELS(f16, 64)
NAIVE_KERNELS(f16, 128)
NAIVE_KERNELS(f16, 256)
