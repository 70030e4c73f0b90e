// Kernels on CUDA's language and its mathematical functions, for blocks of 128 threads.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

constexpr int kThreads = 128;

template <class Pair>
__device__ void pairs(const Pair* x, Pair* y) {
  const Pair value = x[threadIdx.x];
  const Pair swapped = __lowhigh2highlow(value);
  y[threadIdx.x] = __hfma2(value, swapped, __hmax2(__habs2(value), swapped)) + __hgt2(value, swapped);
  y[kThreads + threadIdx.x] =
      h2floor(value / __shfl_xor_sync(0xFFFFFFFF, __hadd2(__heq2(value, value), __habs2(value)), 1));
}

__global__ void pairs_f16(const half2* x, half2* y) { pairs(x, y); }
__global__ void pairs_bf16(const nv_bfloat162* x, nv_bfloat162* y) { pairs(x, y); }

/// The large angle takes the slow reduction, with its table in global memory and its array in local memory.
__global__ void doubles(const double* x, double* y) {
  const double value = x[threadIdx.x];
  const double results[] = {sin(value),       cos(ldexp(value, 70)), pow(fabs(value), value), exp(value),
                            log(fabs(value)), atan(value),           1 / sqrt(fabs(value)),   fmod(1e9, value)};
  for (int i = 0; i < 8; ++i) {
    y[i * kThreads + threadIdx.x] = results[i];
  }
}

__constant__ short weights[2][4] = {{1, -2, 3, -4}, {5, 6, 7, 8}};
__device__ int offsets[3] = {100, 200, 300};
__device__ int* chosen = &offsets[1];
__device__ unsigned arrivals;

__global__ void variables(const int* x, int* y) {
  const int value = x[threadIdx.x];
  atomicInc(&arrivals, 1000);
  __syncthreads();
  y[threadIdx.x] = value * weights[threadIdx.x % 2][value & 3] + *chosen + arrivals;
}

__global__ void local_sort(const int* x, int* y) {
  int sorted[16];
  for (int i = 0; i < 16; ++i) {
    const int value = x[threadIdx.x * 16 + i];
    int place = i;
    for (; place > 0 && sorted[place - 1] > value; --place) {
      sorted[place] = sorted[place - 1];
    }
    sorted[place] = value;
  }
  memcpy(y + threadIdx.x * 16, sorted, sizeof sorted);
}

struct Rule {
  __device__ virtual int operator()(int n) const { return n * n; }
};

struct Fibonacci : Rule {
  __device__ int operator()(int n) const override { return n < 2 ? n : (*this)(n - 1) + (*this)(n - 2); }
};

__global__ void calls(const int* x, int* y) {
  const Rule square;
  const Fibonacci fibonacci;
  const Rule* rules[] = {&square, &fibonacci};
  y[threadIdx.x] = (*rules[threadIdx.x % 2])(x[threadIdx.x] & 7);
}
