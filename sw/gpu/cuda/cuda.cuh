#pragma once

// CUDA C++ for clang, with no CUDA toolkit. CUDA's own names are global, and our wrappers are in systole::gpu.
#include "async_copy.cuh"
#include "atomics.cuh"
#include "cluster.cuh"
#include "half.cuh"
#include "language.cuh"
#include "math.cuh"
#include "mma.cuh"
#include "peers.cuh"
#include "sampling.cuh"
#include "synchronize.cuh"
#include "warp.cuh"
#include "wgmma.cuh"
