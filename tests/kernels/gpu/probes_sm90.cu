// Microbenchmarks of what Hopper adds. See probes.cu.
#include "probes.cuh"

using namespace systole::gpu;

extern __shared__ unsigned char tiles[];

namespace {

template <int N, int Count>
__device__ __forceinline__ void multiply(float (&sums)[N / 2]) {
  const SharedAddress start = (shared_address(tiles) + 1023) / 1024 * 1024;
  const MatrixDescriptor tile = matrix_descriptor(start, 16, 1024);
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    wgmma<bf16>(sums, tile, tile);
  }
}

/// out[0] is the time to issue and commit `Count` products, and out[1] the time until they are done.
template <int N, int Count>
__device__ __forceinline__ void time_products(unsigned* out) {
  float sums[N / 2]{};
#pragma unroll 1
  for (int round = 0; round < 2; ++round) {
    const unsigned start = clock();
    wgmma_fence();
    multiply<N, Count>(sums);
    wgmma_commit();
    const unsigned issued = clock();
    wgmma_wait<0>();
    pin_registers(sums);
    out[1] = clock() - start;
    out[0] = issued - start;
  }
  out[2] = __float_as_uint(sums[0]);
}

}  // namespace

extern "C" __global__ void __launch_bounds__(128) products(unsigned* out) {
  time_products<256, 1>(out);
  time_products<256, 32>(out + 3);
  time_products<128, 32>(out + 6);
  time_products<32, 32>(out + 9);
}

/// 32 steps each of: a load from the other block's shared memory, the cluster's barrier, a bulk load of 128 bytes that
/// hits L2, and an arrival at an mbarrier with its wait.
extern "C" __global__ void exchanges(unsigned* out, const unsigned* data) {
  __shared__ __attribute__((aligned(128))) unsigned landing[32];
  __shared__ unsigned long long word;
  __shared__ unsigned ring;
  const Mbarrier barrier{shared_address(&word)};
  unsigned link;
  asm("mapa.shared::cluster.u32 %0, %1, 1;" : "=r"(link) : "r"(shared_address(&ring)));
  ring = link;
  barrier.init(1);
  fence_barrier_init();
  cluster_sync();
  out += size_t{8} * cluster_rank();
  time_steps<32>(out, [&] { asm volatile("ld.volatile.shared::cluster.u32 %0, [%0];" : "+r"(link)); });
  cluster_sync();
  time_steps<32>(out + 1, [] {
    cluster_arrive_relaxed();
    cluster_wait();
  });
  unsigned phase = 0;
  unsigned line = 0;
  time_steps<32>(out + 2, [&] {
    barrier.arrive_and_expect(128);
    bulk_load(shared_address(landing), data + size_t{line++ % 32} * 32, 128, barrier);
    barrier.wait(phase++ % 2);
  });
  time_steps<32>(out + 3, [&] {
    barrier.arrive();
    barrier.wait(phase++ % 2);
  });
  out[7] = link;
}
