// The fourth rung of the matmul ladder: each thread keeps a patch of c in registers, so that one load from shared
// memory feeds many multiply-adds. Rows of a, b and c are 16-byte aligned, and padded with zeros.
#include "matmul/product.cuh"

namespace systole::gpu::matmul {

constexpr int kThreads = 256;
constexpr int kColumns = 128;

template <class T>
SYSTOLE_DEVICE Four<Sum<T>> widen(Four<T> four) {
  if constexpr (kSame<T, bf16>) {
    const auto pairs = bit_cast<uint2>(four);
    const float2 low = unpack<bf16>(pairs.x);
    const float2 high = unpack<bf16>(pairs.y);
    return {low.x, low.y, high.x, high.y};
  } else {
    return __builtin_convertvector(four, Four<Sum<T>>);
  }
}

/// Carries four elements a step from global memory, by way of registers, to a tile whose rows are values of k.
template <class T, int Extent, bool KAlongRows>
class Fetcher {
 public:
  /// The padding keeps transposing stores free of conflicts.
  using Tile = Sum<T>[kRegistersStep][Extent + 4];

  SYSTOLE_DEVICE Fetcher(const char* matrix, size_t pitch, int origin, int size, int first_k) {
    constexpr int kPerRow = (KAlongRows ? kRegistersStep : Extent) / 4;
    const int row = int(threadIdx.x / kPerRow);
    const int column = int(threadIdx.x % kPerRow * 4);
    k_ = KAlongRows ? column : row;
    across_ = KAlongRows ? row : column;
    inside_ = takes_part() && origin + across_ < size;
    const size_t k = first_k + k_;
    const size_t across = origin + across_;
    from_ = matrix + (KAlongRows ? across * pitch + k * sizeof(T) : k * pitch + across * sizeof(T));
    advance_ = kRegistersStep * (KAlongRows ? sizeof(T) : pitch);
  }

  SYSTOLE_DEVICE void fetch(int k_left) {
    held_ = inside_ && k_ < k_left ? *reinterpret_cast<const Four<T>*>(from_) : Four<T>{};
    from_ += advance_;
  }

  SYSTOLE_DEVICE void put(Tile& tile) const {
    if (!takes_part()) {
      return;
    }
    const Four<Sum<T>> wide = widen<T>(held_);
    if constexpr (KAlongRows) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        tile[k_ + i][across_] = wide[i];
      }
    } else {
      *reinterpret_cast<Four<Sum<T>>*>(&tile[k_][across_]) = wide;
    }
  }

 private:
  static SYSTOLE_DEVICE bool takes_part() {
    constexpr unsigned kFours = Extent * kRegistersStep / 4;
    return kFours == kThreads || threadIdx.x < kFours;
  }

  const char* from_;
  size_t advance_;
  int k_;
  int across_;
  bool inside_;
  Four<T> held_;
};

/// A thread's part of a tile: two runs of rows by two runs of four columns, half a tile apart. A warp covers 4 by 8
/// such runs, so its loads are broadcasts or neighbours.
template <class T, int Rows>
class Patch {
 public:
  template <class A, class B>
  SYSTOLE_DEVICE void multiply(const A& a_tile, const B& b_tile) {
    using Run = Sum<T> __attribute__((ext_vector_type(kRun)));
#pragma unroll
    for (int k = 0; k < kRegistersStep; ++k) {
      Run a[2];
      Four<Sum<T>> b[2];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        a[half] = *reinterpret_cast<const Run*>(&a_tile[k][row_ + half * Rows / 2]);
        b[half] = *reinterpret_cast<const Four<Sum<T>>*>(&b_tile[k][column_ + half * kColumns / 2]);
      }
#pragma unroll
      for (int i = 0; i < 2 * kRun; ++i) {
        sums_[i][0] += a[i / kRun][i % kRun] * b[0];
        sums_[i][1] += a[i / kRun][i % kRun] * b[1];
      }
    }
  }

  SYSTOLE_DEVICE void store(const Product& p, Place origin) const {
#pragma unroll
    for (int i = 0; i < 4 * kRun; ++i) {
      const int row = origin.row + row_ + i / 2 / kRun * Rows / 2 + i / 2 % kRun;
      const int column = origin.column + column_ + i % 2 * kColumns / 2;
      if (row < p.m && column < p.n) {
        store_four(p.c_row(row), column / 4, p.output, sums_[i / 2][i % 2]);
      }
    }
  }

 private:
  static constexpr int kRun = Rows / 32;

  static SYSTOLE_DEVICE void store_four(char* row, int index, Output output, Four<Sum<T>> four) {
    if constexpr (kNarrows<T>) {
      if (output != Output::kSums) {
        reinterpret_cast<Four<unsigned short>*>(row)[index] =
            bit_cast<Four<unsigned short>>(uint2{pack<T>(four.x, four.y), pack<T>(four.z, four.w)});
        return;
      }
    }
    reinterpret_cast<Four<Sum<T>>*>(row)[index] = four;
  }

  unsigned row_ = (threadIdx.x / 64 * 4 + threadIdx.x % 32 / 8) * kRun;
  unsigned column_ = (threadIdx.x / 32 % 2 * 8 + threadIdx.x % 8) * 4;
  Four<Sum<T>> sums_[2 * kRun][2] = {};
};

template <class T, Layout B, int Rows>
SYSTOLE_DEVICE void registers(const Product& p) {
  using FetchA = Fetcher<T, Rows, true>;
  using FetchB = Fetcher<T, kColumns, B == Layout::nk>;
  __shared__ __align__(16) typename FetchA::Tile a_tiles[2];
  __shared__ __align__(16) typename FetchB::Tile b_tiles[2];
  const Place origin = block_origin<Rows, kColumns>(p);
  const int first_k = int(blockIdx.y) * p.steps * kRegistersStep;
  const int steps = sampled_bound<0>(p.steps);
  int k_left = min(p.k - first_k, steps * kRegistersStep);
  FetchA a(p.a, p.a_pitch, origin.row, p.m, first_k);
  FetchB b(p.b, p.b_pitch, origin.column, p.n, first_k);
  Patch<T, Rows> patch;
  a.fetch(k_left);
  b.fetch(k_left);
  for (int step = 0; step < steps; ++step) {
    lap<0>();
    a.put(a_tiles[step & 1]);
    b.put(b_tiles[step & 1]);
    __syncthreads();
    k_left -= kRegistersStep;
    a.fetch(k_left);
    b.fetch(k_left);
    patch.multiply(a_tiles[step & 1], b_tiles[step & 1]);
  }
  patch.store(p, origin);
}

#define SYSTOLE_RUNG(T, rows, blocks)                                                                      \
  SYSTOLE_MATMUL_KERNEL(registers_##T##_kn_##rows##x128, kThreads, blocks, registers<T, Layout::kn, rows>) \
  SYSTOLE_MATMUL_KERNEL(registers_##T##_nk_##rows##x128, kThreads, blocks, registers<T, Layout::nk, rows>)
SYSTOLE_RUNG(f32, 128, 2)
SYSTOLE_RUNG(f32, 32, 4)
SYSTOLE_RUNG(bf16, 128, 2)
SYSTOLE_RUNG(f16, 128, 2)
SYSTOLE_RUNG(i8, 128, 2)

}  // namespace systole::gpu::matmul
