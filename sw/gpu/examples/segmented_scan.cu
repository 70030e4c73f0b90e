// Inclusive sums that start afresh wherever `heads` is set: an ordinary scan, of pairs.
#include "scans.cuh"

struct Run {
  int sum;  ///< Since the last head.
  bool has_head;
};

__device__ Run operator+(Run left, Run right) {
  return right.has_head ? right : Run{left.sum + right.sum, left.has_head};
}

extern "C" __global__ void segmented_scan(const int* x, const bool* heads, int* y, int n, int* next_tile, Post* posts) {
  __shared__ Run runs[kTile];
  for (int tile = take_tile(next_tile); tile * kTile < n; tile = take_tile(next_tile)) {
    const int i = tile * kTile + static_cast<int>(threadIdx.x);
    runs[threadIdx.x] = i < n ? Run{x[i], heads[i]} : Run{0, false};
    scan_tile(runs);
    const Run whole = runs[kTile - 1];
    const Run before{look_back(posts, tile, whole.sum, whole.has_head), false};
    if (i < n) {
      y[i] = (before + runs[threadIdx.x]).sum;
    }
  }
}
