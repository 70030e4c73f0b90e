#include "matmul/mma_kernel.cuh"

namespace systole::gpu::matmul {

#define SYSTOLE_KERNELS(...) SYSTOLE_MMA_KERNEL(i8, nk, __VA_ARGS__) SYSTOLE_MMA_KERNEL(tf32, nk, __VA_ARGS__)
SYSTOLE_MMA_TILES_OF_ALL_TYPES(SYSTOLE_KERNELS)

}  // namespace systole::gpu::matmul
