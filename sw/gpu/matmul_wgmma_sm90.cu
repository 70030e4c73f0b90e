#include "matmul/wgmma_kernel.cuh"

namespace systole::gpu::matmul {

#define SYSTOLE_FOR_FLOATS(...) SYSTOLE_WGMMA_KERNEL(float, __VA_ARGS__)
#define SYSTOLE_FOR_INTEGERS(...) SYSTOLE_WGMMA_KERNEL(int, __VA_ARGS__)
SYSTOLE_WGMMA_TILES(SYSTOLE_FOR_FLOATS)
SYSTOLE_WGMMA_TILES_OF_ALL_TYPES(SYSTOLE_FOR_INTEGERS)

}  // namespace systole::gpu::matmul
