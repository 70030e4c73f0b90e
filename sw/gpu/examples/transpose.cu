// Transposes through shared memory, so that both the loads and the stores of a warp are of adjacent words.
#include <cuda_runtime.h>

constexpr unsigned kSide = 32;

template <unsigned Pitch>
__device__ void transpose(const float* x, float* y, unsigned rows, unsigned cols) {
  __shared__ float tile[kSide][Pitch];
  const unsigned top = blockIdx.y * kSide;
  const unsigned left = blockIdx.x * kSide;
  const unsigned lane = threadIdx.x;
  for (unsigned r = threadIdx.y; r < kSide; r += blockDim.y) {
    if (top + r < rows && left + lane < cols) {
      tile[r][lane] = x[(top + r) * cols + left + lane];
    }
  }
  __syncthreads();
  for (unsigned c = threadIdx.y; c < kSide; c += blockDim.y) {
    if (left + c < cols && top + lane < rows) {
      y[(left + c) * rows + top + lane] = tile[lane][c];
    }
  }
}

/// A column of the tile lies in one bank, so reading it takes 32 passes.
extern "C" __global__ void transpose_with_conflicts(const float* x, float* y, unsigned rows, unsigned cols) {
  transpose<kSide>(x, y, rows, cols);
}

/// One more word in each row spreads a column over all 32 banks.
extern "C" __global__ void transpose_padded(const float* x, float* y, unsigned rows, unsigned cols) {
  transpose<kSide + 1>(x, y, rows, cols);
}
