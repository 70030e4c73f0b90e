// Kernels that reach the memory of other GPUs.
using namespace systole::gpu;

struct Peers {
  int* of_rank[16];
};

/// `from` or `to` may be a peer's.
extern "C" __global__ void copy(const int* from, int* to) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  to[i] = from[i];
}

/// Adds x to every GPU's total.
extern "C" __global__ void add_to_all(const int* x, Peers totals, unsigned ranks) {
  for (unsigned rank = 0; rank < ranks; ++rank) {
    atomicAdd(totals.of_rank[rank] + threadIdx.x, x[threadIdx.x]);
  }
}

/// A count goes round the GPUs so many times, and each adds one.
extern "C" __global__ void relay(unsigned* flag, unsigned rank, unsigned ranks, unsigned laps) {
  for (unsigned count = rank; count < laps * ranks; count += ranks) {
    await_flag(flag, count);
    store_relaxed(on_rank(flag, (rank + 1) % ranks), count + 1);
  }
}

#if __CUDA_ARCH__ >= 900
/// As `copy`, of 512 bytes by one warp: half comes by cp.async and half by the TMA, which also stores it all.
extern "C" __global__ void copy_in_bulk(const int* from, int* to) {
  __shared__ __align__(128) int staged[128];
  __shared__ uint64_t landed;
  const Mbarrier barrier{shared_address(&landed)};
  cp_async<8>(shared_address(staged + size_t{2} * threadIdx.x), from + size_t{2} * threadIdx.x);
  cp_async_commit();
  cp_async_wait<0>();
  __syncwarp();
  if (threadIdx.x == 0) {
    barrier.init(1);
    fence_async_shared();
    barrier.arrive_and_expect(256);
    bulk_load(shared_address(staged + 64), from + 64, 256, barrier);
    barrier.wait(0);
    bulk_store(to, shared_address(staged), 512);
    tma_store_commit();
    tma_store_wait<0>();
  }
}

/// The first GPU of each domain gives all in it the sum of their x.
extern "C" __global__ void sum_in_switch(const float4* x, float4* y, unsigned rank, unsigned domain) {
  if (rank % domain == 0) {
    multimem_store(y + threadIdx.x, multimem_sum<float>(x + threadIdx.x));
  }
}
#endif
