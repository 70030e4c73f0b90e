// Counts bytes. Each block counts in shared memory first, so that few atomics reach L2.
#include <cuda_runtime.h>

constexpr unsigned kBins = 256;

extern "C" __global__ void histogram(const unsigned char* x, unsigned* counts, unsigned n) {
  __shared__ unsigned own[kBins];
  for (unsigned bin = threadIdx.x; bin < kBins; bin += blockDim.x) {
    own[bin] = 0;
  }
  __syncthreads();
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    atomicAdd(&own[x[i]], 1U);
  }
  __syncthreads();
  for (unsigned bin = threadIdx.x; bin < kBins; bin += blockDim.x) {
    if (own[bin] != 0) {
      atomicAdd(&counts[bin], own[bin]);
    }
  }
}
