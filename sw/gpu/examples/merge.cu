// Merges two sorted arrays along the merge path. A binary search finds where each thread's share of the output starts
// in both, so all have equal work whatever the keys.
#include <cuda_runtime.h>

constexpr int kShare = 8;

/// How many of the first `diagonal` outputs come from a. Of equal keys, a's go first.
__device__ int cross_path(const int* a, int a_size, const int* b, int b_size, int diagonal) {
  int low = max(0, diagonal - b_size);
  int high = min(diagonal, a_size);
  while (low < high) {
    const int middle = (low + high) / 2;
    if (a[middle] <= b[diagonal - 1 - middle]) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

extern "C" __global__ void merge(const int* a, int a_size, const int* b, int b_size, int* y) {
  const int n = a_size + b_size;
  const int threads = static_cast<int>(gridDim.x * blockDim.x);
  const int thread = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  for (int first = thread * kShare; first < n; first += threads * kShare) {
    int i = cross_path(a, a_size, b, b_size, first);
    int j = first - i;
    for (int out = first; out < min(first + kShare, n); ++out) {
      const bool from_a = j == b_size || (i < a_size && a[i] <= b[j]);
      y[out] = from_a ? a[i++] : b[j++];
    }
  }
}
