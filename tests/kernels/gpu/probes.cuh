#pragma once

/// The cycles that `Count` calls of `step` take. They run twice, so that a chip has their code in its cache.
template <int Count, class Step>
__device__ __forceinline__ void time_steps(unsigned* cycles, Step step) {
#pragma unroll 1
  for (int round = 0; round < 2; ++round) {
    const unsigned start = clock();
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      step();
    }
    *cycles = clock() - start;
  }
}

/// The same for a whole block, with a loop around the calls.
template <int Count, class Step>
__device__ __forceinline__ void time_block(unsigned* cycles, int rounds, Step step) {
  __syncthreads();
  const unsigned start = clock();
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      step(i);
    }
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    *cycles = clock() - start;
  }
}
