#pragma once

// Copies that run beside the threads: cp.async, and on Hopper the TMA.
#include "synchronize.cuh"

/// A kernel takes it as `const __grid_constant__ CUtensorMap map`.
struct alignas(64) CUtensorMap {
  unsigned long long opaque[16];
};

namespace systole::gpu {

/// Copies the first `valid` of 4, 8 or 16 bytes and fills the rest with zeros. 16 bytes go past L1.
template <int Bytes = 16>
SYSTOLE_DEVICE void cp_async(SharedAddress to, const void* from, unsigned valid) {
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(valid) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(to), "l"(from), "r"(valid), "n"(Bytes)
                 : "memory");
  }
}

template <int Bytes = 16>
SYSTOLE_DEVICE void cp_async(SharedAddress to, const void* from) {
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(from), "n"(Bytes) : "memory");
  }
}

SYSTOLE_DEVICE void cp_async_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits until at most the newest `Pending` groups are unfinished.
template <int Pending>
SYSTOLE_DEVICE void cp_async_wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

/// One of the barrier's expected arrivals, once this thread's cp.async copies so far have finished.
SYSTOLE_DEVICE void cp_async_arrive(Mbarrier barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier.address) : "memory");
}

/// The generic address of a kernel's parameter, counted from 0. `kernel` is the literal name of an extern "C" kernel.
/// Before clang 20, &parameter is the address of a copy in local memory, which the TMA cannot read.
#define SYSTOLE_PARAMETER(T, kernel, index)                                                                \
  ([]() -> const T* {                                                                                      \
    const T* address;                                                                                      \
    asm("{ .reg .b64 p; mov.b64 p, " kernel "_param_" #index "; cvta.param.u64 %0, p; }" : "=l"(address)); \
    return address;                                                                                        \
  }())
#define SYSTOLE_TENSOR_MAP(kernel, index) SYSTOLE_PARAMETER(CUtensorMap, #kernel, index)

SYSTOLE_DEVICE void prefetch_tensor_map(const CUtensorMap* map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

// Coordinates count elements, innermost first. A load tells the barrier of the whole box's bytes; a multicast does so
// at the same addresses in each block of the mask.
#define SYSTOLE_TMA(rank, parameters, names, ...)                                                                      \
  SYSTOLE_DEVICE void tma_load(SharedAddress to, const CUtensorMap* map, Mbarrier barrier, SYSTOLE_LIST parameters) {  \
    asm volatile("cp.async.bulk.tensor." #rank                                                                         \
                 "d.shared::cluster.global.mbarrier::complete_tx::bytes "                                              \
                 "[%[to]], [%[map], {" names "}], [%[barrier]];" ::__VA_ARGS__,                                        \
                 [to] "r"(to), [map] "l"(map), [barrier] "r"(barrier.address)                                          \
                 : "memory");                                                                                          \
  }                                                                                                                    \
  SYSTOLE_DEVICE void tma_multicast(SharedAddress to, const CUtensorMap* map, Mbarrier barrier, unsigned short blocks, \
                                    SYSTOLE_LIST parameters) {                                                         \
    asm volatile("cp.async.bulk.tensor." #rank                                                                         \
                 "d.shared::cluster.global.mbarrier::complete_tx::bytes"                                               \
                 ".multicast::cluster [%[to]], [%[map], {" names "}], [%[barrier]], %[blocks];" ::__VA_ARGS__,         \
                 [to] "r"(to), [map] "l"(map), [barrier] "r"(barrier.address), [blocks] "h"(blocks)                    \
                 : "memory");                                                                                          \
  }                                                                                                                    \
  SYSTOLE_DEVICE void tma_store(const CUtensorMap* map, SharedAddress from, SYSTOLE_LIST parameters) {                 \
    asm volatile("cp.async.bulk.tensor." #rank "d.global.shared::cta.bulk_group [%[map], {" names                      \
                 "}], [%[from]];" ::__VA_ARGS__,                                                                       \
                 [map] "l"(map), [from] "r"(from)                                                                      \
                 : "memory");                                                                                          \
  }
#define SYSTOLE_LIST(...) __VA_ARGS__
SYSTOLE_TMA(1, (int x), "%0", "r"(x))
SYSTOLE_TMA(2, (int x, int y), "%0, %1", "r"(x), "r"(y))
SYSTOLE_TMA(3, (int x, int y, int z), "%0, %1, %2", "r"(x), "r"(y), "r"(z))
SYSTOLE_TMA(4, (int x, int y, int z, int w), "%0, %1, %2, %3", "r"(x), "r"(y), "r"(z), "r"(w))
SYSTOLE_TMA(5, (int x, int y, int z, int w, int v), "%0, %1, %2, %3, %4", "r"(x), "r"(y), "r"(z), "r"(w), "r"(v))
#undef SYSTOLE_LIST
#undef SYSTOLE_TMA

/// Without a tensor map. Addresses and sizes are multiples of 16.
SYSTOLE_DEVICE void bulk_load(SharedAddress to, const void* from, unsigned bytes, Mbarrier barrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
               "l"(from), "r"(bytes), "r"(barrier.address)
               : "memory");
}

SYSTOLE_DEVICE void bulk_store(void* to, SharedAddress from, unsigned bytes) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to), "r"(from), "r"(bytes)
               : "memory");
}

SYSTOLE_DEVICE void tma_store_commit() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

/// Waits until all but the newest `Pending` groups of stores have read their shared memory.
template <int Pending>
SYSTOLE_DEVICE void tma_store_wait_read() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

template <int Pending>
SYSTOLE_DEVICE void tma_store_wait() {
  asm volatile("cp.async.bulk.wait_group %0;" ::"n"(Pending) : "memory");
}

/// Where the TMA and wgmma put a byte, with a swizzle of 32, 64 or 128 bytes.
template <int Width = 128>
constexpr SharedAddress swizzled(SharedAddress address) {
  return address ^ ((address >> 3) & (Width - 16));
}

}  // namespace systole::gpu
