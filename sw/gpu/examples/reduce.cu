// The sum of n halves, in f32. Both kernels load 8 at a time, and end with one atomic for each block.
#include <cuda_fp16.h>

struct alignas(16) Eight {
  half values[8];
};

/// Zeros past the end.
__device__ Eight load_eight(const half* x, unsigned first, unsigned n) {
  if (first + 8 <= n) {
    return *reinterpret_cast<const Eight*>(x + first);
  }
  Eight eight{};
  for (unsigned i = 0; i < 8; ++i) {
    eight.values[i] = first + i < n ? x[first + i] : half{0};
  }
  return eight;
}

/// Each lane gets the sum of the lanes that are a multiple of `stride` away.
__device__ float sum_lanes(float value, int stride = 1) {
  for (int distance = 16; distance >= stride; distance /= 2) {
    value += __shfl_xor_sync(0xFFFFFFFF, value, distance);
  }
  return value;
}

__device__ void add_warps(float warp_sum, float* total) {
  __shared__ float sums[32];
  if (threadIdx.x % 32 == 0) {
    sums[threadIdx.x / 32] = warp_sum;
  }
  __syncthreads();
  if (threadIdx.x < 32) {
    const float block_sum = sum_lanes(threadIdx.x < blockDim.x / 32 ? sums[threadIdx.x] : 0);
    if (threadIdx.x == 0) {
      atomicAdd(total, block_sum);
    }
  }
}

extern "C" __global__ void reduce_by_shuffles(const half* x, float* total, unsigned n) {
  float sum = 0;
  for (unsigned first = blockIdx.x * blockDim.x * 8; first < n; first += gridDim.x * blockDim.x * 8) {
    const Eight eight = load_eight(x, first + threadIdx.x * 8, n);
    for (const half value : eight.values) {
      sum += __half2float(value);
    }
  }
  add_warps(sum_lanes(sum), total);
}

/// A warp's 256 values are a 16 x 16 matrix, in whatever order. Multiplying it by ones adds up each row.
extern "C" __global__ void reduce_on_tensor_cores(const half* x, float* total, unsigned n) {
  using namespace systole::gpu;
  const unsigned ones = pack<half>(1, 1);
  float rows[4] = {};
  for (unsigned first = blockIdx.x * blockDim.x * 8; first < n; first += gridDim.x * blockDim.x * 8) {
    const auto words = bit_cast<uint4>(load_eight(x, first + threadIdx.x * 8, n));
    mma<half>(rows, {words.x, words.y, words.z, words.w}, ones, ones);
  }
  // Lanes 4g to 4g + 3 all hold the sums of rows g and g + 8.
  add_warps(sum_lanes(rows[0] + rows[2], 4), total);
}
