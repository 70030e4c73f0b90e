// Inclusive sums: y[i] = x[0] + ... + x[i].
#include "scans.cuh"

/// One warp, which carries the sum from each 32 elements to the next.
extern "C" __global__ void scan_in_a_warp(const int* x, int* y, int n) {
  int carry = 0;
  for (int first = 0; first < n; first += 32) {
    const int i = first + static_cast<int>(threadIdx.x);
    const int sum = carry + scan_warp(i < n ? x[i] : 0);
    if (i < n) {
      y[i] = sum;
    }
    carry = __shfl_sync(kWarp, sum, 31);
  }
}

/// One block, which carries the sum from each tile to the next.
extern "C" __global__ void scan_in_a_block(const int* x, int* y, int n) {
  __shared__ int sums[kTile];
  int carry = 0;
  for (int first = 0; first < n; first += kTile) {
    const int i = first + static_cast<int>(threadIdx.x);
    sums[threadIdx.x] = i < n ? x[i] : 0;
    scan_tile(sums);
    if (i < n) {
      y[i] = carry + sums[threadIdx.x];
    }
    carry += sums[kTile - 1];
    __syncthreads();
  }
}

/// Any number of blocks, in one pass over the data.
extern "C" __global__ void scan_across_blocks(const int* x, int* y, int n, int* next_tile, Post* posts) {
  __shared__ int sums[kTile];
  for (int tile = take_tile(next_tile); tile * kTile < n; tile = take_tile(next_tile)) {
    const int i = tile * kTile + static_cast<int>(threadIdx.x);
    sums[threadIdx.x] = i < n ? x[i] : 0;
    scan_tile(sums);
    const int before = look_back(posts, tile, sums[kTile - 1]);
    if (i < n) {
      y[i] = before + sums[threadIdx.x];
    }
  }
}
