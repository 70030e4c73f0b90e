#pragma once

// Barriers and fences. clang itself knows __syncthreads.
#include "language.cuh"

SYSTOLE_DEVICE void __syncwarp(unsigned mask = 0xFFFFFFFFU) { __nvvm_bar_warp_sync(mask); }
SYSTOLE_DEVICE int __syncthreads_count(int vote) { return __nvvm_bar0_popc(vote); }
SYSTOLE_DEVICE int __syncthreads_and(int vote) { return __nvvm_bar0_and(vote); }
SYSTOLE_DEVICE int __syncthreads_or(int vote) { return __nvvm_bar0_or(vote); }
SYSTOLE_DEVICE void __threadfence_block() { __nvvm_membar_cta(); }
SYSTOLE_DEVICE void __threadfence() { __nvvm_membar_gl(); }
SYSTOLE_DEVICE void __threadfence_system() { __nvvm_membar_sys(); }

namespace systole::gpu {

/// Named barriers are 0 to 15, and __syncthreads uses 0. `threads` counts those that wait and those that only arrive.
SYSTOLE_DEVICE void barrier_sync(unsigned barrier, unsigned threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

SYSTOLE_DEVICE void barrier_arrive(unsigned barrier, unsigned threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

/// An mbarrier: 8 aligned bytes of shared memory. All but init and arrive need Hopper.
struct Mbarrier {
  static constexpr unsigned kBytes = 8;

  SharedAddress address;

  /// Another in the same array.
  SYSTOLE_DEVICE Mbarrier operator[](unsigned index) const { return {address + index * kBytes}; }

  SYSTOLE_DEVICE void init(unsigned arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals) : "memory");
  }

  SYSTOLE_DEVICE void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }

  /// The phase then also lasts until copies have brought so many bytes.
  SYSTOLE_DEVICE void arrive_and_expect(unsigned bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes) : "memory");
  }

  /// Arrives at the same barrier of the cluster's block of that rank.
  SYSTOLE_DEVICE void arrive_at(unsigned rank) const {
    asm volatile(
        "{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1; "
        "mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(address),
        "r"(rank)
        : "memory");
  }

  /// Waits for the end of the phase of this parity. On a new barrier, parity 1 has ended already.
  SYSTOLE_DEVICE void wait(unsigned parity) const {
#if __CUDA_ARCH__ >= 900
#define SYSTOLE_WAIT "try_wait"
#else
#define SYSTOLE_WAIT "test_wait"
#endif
    asm volatile("{ .reg .pred done; again: mbarrier." SYSTOLE_WAIT
                 ".parity.shared::cta.b64 done, [%0], %1; @!done bra again; }" ::"r"(address),
                 "r"(parity)
                 : "memory");
#undef SYSTOLE_WAIT
  }
};

// The rest needs Hopper.

/// Lets copies and other blocks see the barriers that this thread has initialised.
SYSTOLE_DEVICE void fence_barrier_init() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

/// Lets the TMA and wgmma see what this thread has stored to shared memory.
SYSTOLE_DEVICE void fence_async_shared() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/// Gives up or takes registers, for each thread of a warpgroup. The kernel needs __launch_bounds__(threads, blocks).
template <int Registers>
SYSTOLE_DEVICE void lower_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}

template <int Registers>
SYSTOLE_DEVICE void raise_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

/// Programmatic dependent launch: lets the stream's next kernel start, once every block has said so or ended.
SYSTOLE_DEVICE void launch_dependents() { asm volatile("griddepcontrol.launch_dependents;" ::: "memory"); }

/// Waits until the stream's previous kernel has ended, and its stores can be seen.
SYSTOLE_DEVICE void wait_for_previous_kernel() { asm volatile("griddepcontrol.wait;" ::: "memory"); }

}  // namespace systole::gpu
