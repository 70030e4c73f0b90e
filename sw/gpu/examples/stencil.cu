// The five-point Laplacian, with zeros beyond the edges. A block reads its tile and a halo once, into shared memory.
#include <cuda_runtime.h>

constexpr int kWidth = 32;
constexpr int kHeight = 8;

extern "C" __global__ void stencil(const float* x, float* y, int rows, int cols) {
  __shared__ float tile[kHeight + 2][kWidth + 2];
  const int top = static_cast<int>(blockIdx.y) * kHeight - 1;
  const int left = static_cast<int>(blockIdx.x) * kWidth - 1;
  for (int i = static_cast<int>(threadIdx.y * kWidth + threadIdx.x); i < (kHeight + 2) * (kWidth + 2);
       i += kHeight * kWidth) {
    const int row = top + i / (kWidth + 2);
    const int col = left + i % (kWidth + 2);
    tile[row - top][col - left] = row >= 0 && row < rows && col >= 0 && col < cols ? x[row * cols + col] : 0;
  }
  __syncthreads();
  const int r = static_cast<int>(threadIdx.y) + 1;
  const int c = static_cast<int>(threadIdx.x) + 1;
  if (top + r < rows && left + c < cols) {
    y[(top + r) * cols + left + c] = tile[r - 1][c] + tile[r + 1][c] + tile[r][c - 1] + tile[r][c + 1] - 4 * tile[r][c];
  }
}
