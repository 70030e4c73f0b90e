// Microbenchmarks, for the model and for a real GPU alike. tests/cli/gpu_probes.py launches them and reads `out`.
#include "probes.cuh"

using namespace systole::gpu;

/// Chains of 128, each step of which needs the one before. `zero` is one that the compilers cannot see.
extern "C" __global__ void latencies(unsigned* out, unsigned zero) {
  __shared__ unsigned ring[1];
  float real = __uint_as_float(zero);
  double wide = zero;
  unsigned word = zero;
  float sums[4]{real, real, real, real};
  const unsigned fragment[4]{zero, zero, zero, zero};
  unsigned link = ring[0] = shared_address(ring) + zero;
  __syncthreads();
  time_steps<128>(out, [&] { asm volatile("fma.rn.f32 %0, %0, %0, %0;" : "+f"(real)); });
  time_steps<128>(out + 1, [&] { asm volatile("fma.rn.f64 %0, %0, %0, %0;" : "+d"(wide)); });
  time_steps<128>(out + 2, [&] { asm volatile("ex2.approx.ftz.f32 %0, %0;" : "+f"(real)); });
  time_steps<128>(out + 3, [&] { asm volatile("fma.rn.f16x2 %0, %0, %0, %0;" : "+r"(word)); });
  time_steps<128>(out + 4, [&] { mma<bf16>(sums, fragment, zero, zero); });
  time_steps<128>(out + 5, [&] { asm volatile("ld.volatile.shared.u32 %0, [%0];" : "+r"(link)); });
  word += threadIdx.x;
  time_steps<128>(out + 6, [&] { asm volatile("shfl.sync.bfly.b32 %0, %0, 1, 31, -1;" : "+r"(word)); });
  time_steps<128>(out + 7, [] { __syncthreads(); });
  time_steps<128>(out + 8, [] { __threadfence(); });
  time_steps<1>(out + 9, [&] {
#pragma unroll 1
    for (unsigned i = 0; i < 128 + zero; ++i) {
      asm volatile("fma.rn.f32 %0, %0, %0, %0;" : "+f"(real));
    }
  });
  out[15] =
      word + link + static_cast<unsigned>(real + sums[0] + sums[1] + sums[2] + sums[3] + static_cast<float>(wide));
}

template <bool ThroughL1>
__device__ __forceinline__ void follow(void**& link) {
  if constexpr (ThroughL1) {
    asm volatile("ld.global.ca.u64 %0, [%0];" : "+l"(link)::"memory");
  } else {
    asm volatile("ld.global.cg.u64 %0, [%0];" : "+l"(link)::"memory");
  }
}

/// 128 loads each from L1, L2 and DRAM. `cold` is zeros that no cache holds.
extern "C" __global__ void memory_latencies(unsigned* out, void** ring, const unsigned long long* cold) {
  constexpr size_t kStep = 16;
  for (size_t i = 0; i < 128; ++i) {
    ring[i * kStep] = static_cast<void*>(&ring[(i + 1) % 128 * kStep]);
  }
  __threadfence();
  void** link = ring;
  time_steps<128>(out, [&] { follow<true>(link); });
  time_steps<128>(out + 1, [&] { follow<false>(link); });
  time_steps<128>(out + 2, [&] {
    unsigned long long zero;
    asm volatile("ld.global.cg.u64 %0, [%1];" : "=l"(zero) : "l"(cold) : "memory");
    cold = reinterpret_cast<const unsigned long long*>(reinterpret_cast<const char*>(cold) + zero + 4224);
  });
  out[15] = link == ring && cold != nullptr ? 1 : 0;
}

/// Each warp does 64 independent operations of each kind in a round.
extern "C" __global__ void __launch_bounds__(512) rates(unsigned* out, unsigned zero, int rounds) {
  float reals[8][4]{};
  double wides[8]{};
  unsigned words[8]{};
  const unsigned fragment[4]{zero, zero, zero, zero};
  for (int i = 0; i < 8; ++i) {
    words[i] = zero + threadIdx.x + i;
    wides[i] = reals[i][0] = __uint_as_float(words[i]);
  }
  time_block<64>(out, rounds, [&](int i) { asm volatile("fma.rn.f32 %0, %0, %0, %0;" : "+f"(reals[i % 8][0])); });
  time_block<64>(out + 1, rounds, [&](int i) {
    asm volatile("prmt.b32 %0, %0, %1, %0;" : "+r"(words[i % 8]) : "r"(zero));
  });
  time_block<64>(out + 2, rounds, [&](int i) { asm volatile("fma.rn.f64 %0, %0, %0, %0;" : "+d"(wides[i % 8])); });
  time_block<64>(out + 3, rounds, [&](int i) { asm volatile("ex2.approx.ftz.f32 %0, %0;" : "+f"(reals[i % 8][0])); });
  time_block<64>(out + 4, rounds, [&](int i) { mma<bf16>(reals[i % 8], fragment, zero, zero); });
  for (int i = 0; i < 8; ++i) {
    zero += words[i] +
            static_cast<unsigned>(reals[i][0] + reals[i][1] + reals[i][2] + reals[i][3] + static_cast<float>(wides[i]));
  }
  out[15] = zero;
}

/// Each warp does 64 loads from shared memory in a round, with its lanes `stride` words apart.
extern "C" __global__ void banks(unsigned* out, unsigned stride, int rounds) {
  __shared__ unsigned words[2048];
  const SharedAddress address = shared_address(&words[size_t{threadIdx.x % 32} * stride]);
  unsigned sum = 0;
  time_block<64>(out, rounds, [&](int /*i*/) {
    unsigned word;
    asm volatile("ld.volatile.shared.u32 %0, [%1];" : "=r"(word) : "r"(address));
    sum ^= word;
  });
  out[15] = sum;
}

/// The lanes in `mask` take one chain of 128, and the others another.
extern "C" __global__ void divergence(unsigned* out, unsigned mask) {
  float real = __uint_as_float(mask);
  time_steps<1>(out, [&] {
    if ((mask >> threadIdx.x & 1) != 0) {
#pragma unroll
      for (int i = 0; i < 128; ++i) {
        asm volatile("fma.rn.f32 %0, %0, %0, %0;" : "+f"(real));
      }
    } else {
#pragma unroll
      for (int i = 0; i < 128; ++i) {
        asm volatile("mul.rn.f32 %0, %0, %0;" : "+f"(real));
      }
    }
    __syncwarp();
  });
  out[15] = __float_as_uint(real);
}

/// The grid reads `count` vectors past L1, `passes` times, four at once in each thread. `count` is a multiple of that.
extern "C" __global__ void read_all(unsigned* out, const uint4* data, unsigned count, int passes) {
  const unsigned threads = gridDim.x * blockDim.x;
  unsigned sum = 0;
  for (int pass = 0; pass < passes; ++pass) {
#pragma unroll 1
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += 4 * threads) {
      uint4 got[4];
#pragma unroll
      for (unsigned k = 0; k < 4; ++k) {
        asm volatile("ld.global.cg.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(got[k].x), "=r"(got[k].y), "=r"(got[k].z), "=r"(got[k].w)
                     : "l"(data + i + size_t{k} * threads));
      }
      for (const uint4& one : got) {
        sum += one.x ^ one.y ^ one.z ^ one.w;
      }
    }
  }
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

extern "C" __global__ void nothing(unsigned* /*out*/) {}
