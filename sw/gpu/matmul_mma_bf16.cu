#include "matmul/mma_kernel.cuh"

namespace systole::gpu::matmul {

#define SYSTOLE_KERNELS(...) SYSTOLE_MMA_KERNEL(bf16, kn, __VA_ARGS__) SYSTOLE_MMA_KERNEL(bf16, nk, __VA_ARGS__)
SYSTOLE_MMA_TILES(SYSTOLE_KERNELS)

}  // namespace systole::gpu::matmul
