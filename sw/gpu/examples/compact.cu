// Keeps the positive elements, in order. A scan of the decisions gives each its place.
#include "scans.cuh"

extern "C" __global__ void compact(const int* x, int* y, int* count, int n, int* next_tile, Post* posts) {
  __shared__ int kept[kTile];
  for (int tile = take_tile(next_tile); tile * kTile < n; tile = take_tile(next_tile)) {
    const int i = tile * kTile + static_cast<int>(threadIdx.x);
    const int value = i < n ? x[i] : 0;
    kept[threadIdx.x] = value > 0 ? 1 : 0;
    scan_tile(kept);
    const int so_far = look_back(posts, tile, kept[kTile - 1]) + kept[threadIdx.x];
    if (value > 0) {
      y[so_far - 1] = value;
    }
    if (i == n - 1) {
      *count = so_far;
    }
  }
}
