#pragma once

// What the scans and the compaction share. A tile has one element for each thread of a block.
#include <cuda_runtime.h>

constexpr int kTile = 256;
constexpr unsigned kWarp = 0xFFFFFFFF;

/// Kogge-Stone: an inclusive scan of a warp in 5 steps, with 129 additions. Addition need not commute.
template <class T>
__device__ T scan_warp(T value) {
  for (int distance = 1; distance < 32; distance *= 2) {
    const T before = __shfl_up_sync(kWarp, value, distance);
    if (threadIdx.x % 32 >= static_cast<unsigned>(distance)) {
      value = before + value;
    }
  }
  return value;
}

/// Brent-Kung: an inclusive scan of a tile in 15 steps, with 502 additions where Kogge-Stone would need 1,793.
template <class T>
__device__ void scan_tile(T* tile) {
  const int thread = static_cast<int>(threadIdx.x);
  for (int distance = 1; distance < kTile; distance *= 2) {
    __syncthreads();
    if (const int i = 2 * distance * (thread + 1) - 1; i < kTile) {
      tile[i] = tile[i - distance] + tile[i];
    }
  }
  for (int distance = kTile / 4; distance > 0; distance /= 2) {
    __syncthreads();
    if (const int i = 2 * distance * (thread + 1) - 1 + distance; i < kTile) {
      tile[i] = tile[i - distance] + tile[i];
    }
  }
  __syncthreads();
}

/// Tiles go out in order, to blocks that are running, so none waits for a block that cannot start.
__device__ inline int take_tile(int* next_tile) {
  __shared__ int taken;
  __syncthreads();
  if (threadIdx.x == 0) {
    taken = atomicAdd(next_tile, 1);
  }
  __syncthreads();
  return taken;
}

/// A tile's sum, with its kind in the high half. One store publishes both, so it needs no fence.
using Post = volatile unsigned long long;
constexpr unsigned long long kOwnSum = 1ULL << 32;
constexpr unsigned long long kRunningSum = 2ULL << 32;

/// A warp adds up 32 earlier tiles at a time, as far back as the nearest running sum.
__device__ inline int sum_before(Post* posts, int tile) {
  const int lane = static_cast<int>(threadIdx.x);
  int sum = 0;
  for (int other = tile - 1 - lane;; other -= 32) {
    unsigned long long post = 0;
    while (__any_sync(kWarp, post == 0)) {
      post = other >= 0 ? posts[other] : kRunningSum;
    }
    const unsigned running = __ballot_sync(kWarp, post >= kRunningSum);
    const bool counts = running == 0 || lane < __ffs(static_cast<int>(running));
    sum += __reduce_add_sync(kWarp, counts ? static_cast<int>(post) : 0);
    if (running != 0) {
      return sum;
    }
  }
}

/// Decoupled look-back (Merrill and Garland, 2016): the sum of all earlier tiles, given this one's. If the running sum
/// `restarts` in this tile, later tiles need nothing from before it.
__device__ inline int look_back(Post* posts, int tile, int own, bool restarts = false) {
  __shared__ int before;
  if (threadIdx.x < 32) {
    if (threadIdx.x == 0) {
      posts[tile] = (restarts ? kRunningSum : kOwnSum) | static_cast<unsigned>(own);
    }
    const int sum = sum_before(posts, tile);
    if (threadIdx.x == 0) {
      posts[tile] = kRunningSum | static_cast<unsigned>(restarts ? own : sum + own);
      before = sum;
    }
  }
  __syncthreads();
  return before;
}
