// Merges the results of attention to several blocks of keys, each already divided by its own sum of weights.
#include "vector/elements.cuh"

using namespace systole::gpu;

namespace {

/// Each block has its o, `pitch` elements after the one before, and its statistics: [rows] of the greatest score and
/// the sum of the weights. Where that sum is 0 the row saw no key, and the rest is ignored. A thread makes one pack of
/// o.
template <class T, int Count>
SYSTOLE_DEVICE void merge(const T* partials, size_t pitch, const float2* statistics, T* o, unsigned blocks,
                          unsigned rows, unsigned dim, float scale) {
  using Elements = Pack<T, Count>;
  const size_t first = (size_t{blockIdx.x} * blockDim.x + threadIdx.x) * Count;
  if (first >= size_t{rows} * dim) {
    return;
  }
  statistics += first / dim;
  float top = -FLT_MAX;
  float total = 0;
  float sums[Count] = {};
  for (unsigned block = 0; block < blocks; ++block) {
    const float2 statistic = __ldg(statistics + size_t{block} * rows);
    float values[Count];
    Elements::load(reinterpret_cast<const Elements*>(partials + block * pitch + first)).widen(values);
    const float its_top =
        bit_cast<float>(choose(statistic.y == 0, bit_cast<unsigned>(-FLT_MAX), bit_cast<unsigned>(statistic.x)));
    const float raised = fmaxf(top, its_top);
    const float decay = fast_exp2((top - raised) * scale);
    const float weight = fast_exp2((its_top - raised) * scale) * statistic.y;
    top = raised;
    total = fmaf(total, decay, weight);
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      sums[i] = fmaf(values[i], weight, sums[i] * decay);
    }
  }
  const float factor = fast_reciprocal(fmaxf(total, 1));
#pragma unroll
  for (float& sum : sums) {
    sum *= factor;
  }
  Elements::narrowed(sums).store(reinterpret_cast<Elements*>(o + first));
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define MERGE_KERNEL(name, T, count)                                                                                \
  extern "C" __global__ void name(const T* partials, size_t pitch, const float2* statistics, T* o, unsigned blocks, \
                                  unsigned rows, unsigned dim, float scale) {                                       \
    merge<T, count>(partials, pitch, statistics, o, blocks, rows, dim, scale);                                      \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define MERGE_KERNELS(name, T) \
  MERGE_KERNEL(merge_##name, T, kPackElements<T>) MERGE_KERNEL(merge_unaligned_##name, T, 1)
SYSTOLE_FLOAT_TYPES(MERGE_KERNELS)
