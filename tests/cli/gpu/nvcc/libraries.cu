// Kernels on NVIDIA's libraries, for blocks of 128 threads.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <mma.h>

#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>

namespace cg = cooperative_groups;
namespace wmma = nvcuda::wmma;

#pragma nv_diag_suppress static_var_with_dynamic_init

constexpr int kThreads = 128;

__global__ void block_sort(const float* x, int* order) {
  using Load = cub::BlockLoad<float, kThreads, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  float keys[4];
  int places[4];
  Load().Load(x, keys);
  for (int i = 0; i < 4; ++i) {
    places[i] = threadIdx.x * 4 + i;
  }
  cub::BlockRadixSort<float, kThreads, 4, int>().SortBlockedToStriped(keys, places);
  cub::StoreDirectStriped<kThreads>(threadIdx.x, order, places);
}

__global__ void warp_sort(const int* x, int* y) {
  using Sort = cub::WarpMergeSort<int, 4, 16>;
  __shared__ Sort::TempStorage storage[kThreads / 16];
  int keys[4];
  cub::LoadDirectBlockedVectorized(threadIdx.x, const_cast<int*>(x), keys);
  Sort(storage[threadIdx.x / 16]).Sort(keys, [](int a, int b) { return a < b; });
  cub::StoreDirectBlocked(threadIdx.x, y, keys);
}

/// Running sums, and then the largest element.
__global__ void block_scan(const long long* x, long long* y) {
  long long items[4];
  cub::LoadDirectBlocked(threadIdx.x, x, items);
  const long long most =
      cub::BlockReduce<long long, kThreads>().Reduce(items, [](auto a, auto b) { return max(a, b); });
  cub::BlockScan<long long, kThreads>().InclusiveSum(items, items);
  cub::StoreDirectBlocked(threadIdx.x, y, items);
  if (threadIdx.x == 0) {
    y[4 * kThreads] = most;
  }
}

__global__ void block_histogram(const unsigned char* x, unsigned* y) {
  __shared__ unsigned counts[kThreads];
  unsigned char items[4];
  cub::LoadDirectBlocked(threadIdx.x, x, items);
  cub::BlockHistogram<unsigned char, kThreads, 4, kThreads>().Histogram(items, counts);
  __syncthreads();
  y[threadIdx.x] = counts[threadIdx.x];
}

/// The sum of each 8, the running sum of a warp's odd elements, and how many in the warp are equal modulo 4.
__global__ void groups(const int* x, int* y) {
  const auto block = cg::this_thread_block();
  const int value = x[threadIdx.x];
  y[threadIdx.x] = cg::reduce(cg::tiled_partition<8>(block), value, cg::plus<int>());
  const auto warp = cg::tiled_partition<32>(block);
  const auto alike = cg::binary_partition(warp, (value & 1) != 0);
  if ((value & 1) != 0) {
    y[kThreads + threadIdx.x] = cg::inclusive_scan(alike, value);
  }
  y[2 * kThreads + threadIdx.x] = cg::labeled_partition(warp, value & 3).size();
}

__global__ void wide_tiles(const int* x, int* y) {
  y[threadIdx.x] = cg::reduce(cg::tiled_partition<64>(cg::this_thread_block()), x[threadIdx.x], cg::plus<int>());
}

/// Running sums over four blocks, by Kogge-Stone.
__global__ void grid_scan(const int* x, int* y) {
  const auto grid = cg::this_grid();
  const int i = grid.thread_rank();
  y[i] = x[i];
  for (int distance = 1; distance < grid.size(); distance *= 2) {
    grid.sync();
    const int before = i >= distance ? y[i - distance] : 0;
    grid.sync();
    y[i] += before;
  }
}

/// Each reverses 4 rows of 128, by way of shared memory.
__global__ void copy_with_barrier(const int* x, int* y) {
  __shared__ alignas(16) int row[kThreads];
  __shared__ cuda::barrier<cuda::thread_scope_block> ready;
  const auto block = cg::this_thread_block();
  if (threadIdx.x == 0) {
    init(&ready, kThreads);
  }
  block.sync();
  for (int first = 0; first < 4 * kThreads; first += kThreads) {
    cuda::memcpy_async(block, row, x + first, cuda::aligned_size_t<16>(sizeof row), ready);
    ready.arrive_and_wait();
    y[first + threadIdx.x] = row[kThreads - 1 - threadIdx.x];
    ready.wait(ready.arrive());
  }
}

__global__ void copy_with_pipeline(const int* x, int* y) {
  __shared__ int rows[2][kThreads];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  const auto block = cg::this_thread_block();
  auto pipeline = cuda::make_pipeline(block, &state);
  for (int row = 0, fetched = 0; row < 4; ++row) {
    for (; fetched < min(4, row + 2); ++fetched) {
      pipeline.producer_acquire();
      cuda::memcpy_async(block, rows[fetched % 2], x + fetched * kThreads, sizeof rows[0], pipeline);
      pipeline.producer_commit();
    }
    pipeline.consumer_wait();
    y[row * kThreads + threadIdx.x] = rows[row % 2][kThreads - 1 - threadIdx.x];
    pipeline.consumer_release();
  }
}

__global__ void copy_with_group(const int* x, int* y) {
  __shared__ int rows[4 * kThreads];
  const auto block = cg::this_thread_block();
  cg::memcpy_async(block, rows, x, sizeof rows);
  cg::wait(block);
  for (int first = 0; first < 4 * kThreads; first += kThreads) {
    y[first + threadIdx.x] = rows[first + kThreads - 1 - threadIdx.x];
  }
}

/// Lanes of one warp contend for the lock, so the one that holds it must be let past those that spin.
__global__ void locked_sum(const int* x, int* y) {
  __shared__ int held;
  held = 0;
  __syncthreads();
  const cuda::atomic_ref<int, cuda::thread_scope_block> lock(held);
  while (lock.exchange(1, cuda::memory_order_acquire) != 0) {
  }
  *y += x[threadIdx.x];
  lock.store(0, cuda::memory_order_release);
}

/// x times its transpose, for x of 32 x 32.
template <int M, int N, int K, class Element, class T, class Sum>
__device__ void gram(const T* x, Sum* y) {
  for (int tile = threadIdx.x / 32; tile < 32 * 32 / (M * N); tile += kThreads / 32) {
    const int row = tile / (32 / N) * M;
    const int col = tile % (32 / N) * N;
    wmma::fragment<wmma::matrix_a, M, N, K, Element, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, M, N, K, Element, wmma::col_major> b;
    wmma::fragment<wmma::accumulator, M, N, K, Sum> sums;
    wmma::fill_fragment(sums, 0);
    for (int k = 0; k < 32; k += K) {
      wmma::load_matrix_sync(a, x + row * 32 + k, 32);
      wmma::load_matrix_sync(b, x + col * 32 + k, 32);
      wmma::mma_sync(sums, a, b, sums);
    }
    wmma::store_matrix_sync(y + row * 32 + col, sums, 32, wmma::mem_row_major);
  }
}

__global__ void gram_f16(const half* x, half* y) { gram<32, 8, 16, half>(x, y); }
__global__ void gram_bf16(const nv_bfloat16* x, float* y) { gram<8, 32, 16, nv_bfloat16>(x, y); }
__global__ void gram_tf32(const float* x, float* y) { gram<16, 16, 8, wmma::precision::tf32>(x, y); }
__global__ void gram_i8(const signed char* x, int* y) { gram<16, 16, 16, signed char>(x, y); }
__global__ void gram_f64(const double* x, double* y) { gram<8, 8, 4, double>(x, y); }

#if __CUDA_ARCH__ >= 900
/// A histogram whose bins are spread over the shared memories of four blocks. Each block saves its neighbour's.
__global__ void __cluster_dims__(4) cluster_histogram(const unsigned char* x, unsigned* y) {
  __shared__ unsigned counts[32];
  const auto cluster = cg::this_cluster();
  counts[threadIdx.x % 32] = 0;
  cluster.sync();
  const unsigned bin = x[cluster.thread_rank()];
  atomicAdd(cluster.map_shared_rank(counts, bin / 32) + bin % 32, 1);
  cluster.sync();
  if (const unsigned next = (cluster.block_rank() + 1) % 4; threadIdx.x < 32) {
    y[next * 32 + threadIdx.x] = cluster.map_shared_rank(counts, next)[threadIdx.x];
  }
  cluster.sync();
}
#endif
