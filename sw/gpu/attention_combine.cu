// Merges the partial results of blocks that split a row's keys. Each thread makes four elements of o.
#include "cuda/cuda.cuh"

using namespace systole::gpu;

namespace {

/// `partials` is [splits, rows, dim], and `statistics` [splits, rows] of the greatest score and the sum of the weights.
template <class T>
SYSTOLE_DEVICE void combine(const float4* partials, const float2* statistics, uint2* o, unsigned splits, unsigned rows,
                            unsigned dim, float scale) {
  constexpr unsigned kBatch = 8;
  const size_t quads = size_t{rows} * (dim / 4);
  const size_t quad = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (quad >= quads) {
    return;
  }
  partials += quad;
  statistics += quad / (dim / 4);
  float top = -FLT_MAX;
  float total = 0;
  float4 sum = {};
#pragma unroll 1
  for (unsigned first = 0; first < splits; first += kBatch) {
    float4 partial[kBatch];
    float2 statistic[kBatch];
#pragma unroll
    for (unsigned i = 0; i < kBatch; ++i) {
      const size_t split = min(first + i, splits - 1);
      statistic[i] = __ldg(statistics + split * rows);
      partial[i] = __ldg(partials + split * quads);
    }
#pragma unroll
    for (unsigned i = 0; i < kBatch && first + i < splits; ++i) {
      const float raised = fmaxf(top, statistic[i].x);
      const float decay = fast_exp2((top - raised) * scale);
      const float weight = fast_exp2((statistic[i].x - raised) * scale);
      const auto merged = [&](float so_far, float more) { return fmaf(more, weight, so_far * decay); };
      top = raised;
      total = merged(total, statistic[i].y);
      sum = {merged(sum.x, partial[i].x), merged(sum.y, partial[i].y), merged(sum.z, partial[i].z),
             merged(sum.w, partial[i].w)};
    }
  }
  // A row that saw no key has sums of 0, and keeps them.
  const float factor = fast_reciprocal(fmaxf(total, 1));
  o[quad] = {pack<T>(sum.x * factor, sum.y * factor), pack<T>(sum.z * factor, sum.w * factor)};
}

}  // namespace

#define COMBINE_KERNEL(T)                                                                                       \
  extern "C" __global__ void attention_combine_##T(const float4* partials, const float2* statistics, uint2* o,  \
                                                   unsigned splits, unsigned rows, unsigned dim, float scale) { \
    combine<T>(partials, statistics, o, splits, rows, dim, scale);                                              \
  }
COMBINE_KERNEL(bf16)
COMBINE_KERNEL(f16)
