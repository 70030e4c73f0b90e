#pragma once

// Hopper's clusters of blocks, and their access to one another's shared memory.
#include "language.cuh"

namespace systole::gpu {

#define SYSTOLE_SPECIAL(function, name)           \
  SYSTOLE_DEVICE unsigned function() {            \
    unsigned value;                               \
    asm("mov.u32 %0, %%" name ";" : "=r"(value)); \
    return value;                                 \
  }
SYSTOLE_SPECIAL(cluster_rank, "cluster_ctarank")
SYSTOLE_SPECIAL(cluster_size, "cluster_nctarank")
SYSTOLE_SPECIAL(cluster_index, "clusterid.x")
SYSTOLE_SPECIAL(cluster_count, "nclusterid.x")
#undef SYSTOLE_SPECIAL

SYSTOLE_DEVICE void cluster_arrive() { asm volatile("barrier.cluster.arrive;" ::: "memory"); }

/// Orders no memory access, so it does not wait for this thread's stores.
SYSTOLE_DEVICE void cluster_arrive_relaxed() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }

SYSTOLE_DEVICE void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

SYSTOLE_DEVICE void cluster_sync() {
  cluster_arrive();
  cluster_wait();
}

/// The same variable in the shared memory of the block of that rank.
template <class T>
SYSTOLE_DEVICE T* in_block(T* shared, unsigned rank) {
  T* remote;
  asm("mapa.u64 %0, %1, %2;" : "=l"(remote) : "l"(shared), "r"(rank));
  return remote;
}

}  // namespace systole::gpu
