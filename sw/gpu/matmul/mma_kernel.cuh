#pragma once

#include "../cuda/async_copy.cuh"
#include "product.cuh"

// The fifth rung of the matmul ladder: mma.sync, fed through a ring of stages that cp.async fills. Rows of a, b and c
// are 16-byte aligned, and padded with zeros. In shared memory every row is 128 bytes long and swizzled.
namespace systole::gpu::matmul {

constexpr int kChunk = 16;                    ///< Bytes of one cp.async, and of one row of an ldmatrix.
constexpr int kSlices = kStepBytes / 32;      ///< Of k in a step, one mma deep each.
constexpr int kPanelBytes = 64 * kStepBytes;  ///< b[k, n] is held as panels of 64 by 64 elements.

/// Copies one operand's tile, step after step. Rows and columns beyond the matrix repeat its last, and are never
/// stored; values of k beyond it are zeros.
template <class T, int Extent, bool KAlongRows, int Threads>
class TileCopier {
 public:
  SYSTOLE_DEVICE TileCopier(const char* matrix, size_t pitch, int origin, int size, int first_k) {
    const unsigned row = threadIdx.x / kPerRow;
    const unsigned chunk = threadIdx.x % kPerRow;
    constexpr int kPerChunk = kChunk / sizeof(T);
    k_ = int(KAlongRows ? chunk * kPerChunk : row);
    to_ = chunk / 8 * kPanelBytes + swizzled(row * kStepBytes + chunk % 8 * kChunk);
    advance_ = KAlongRows ? kStepBytes : kStepBytes / sizeof(T) * pitch;
#pragma unroll
    for (int i = 0; i < kCopies; ++i) {
      if constexpr (KAlongRows) {
        from_[i] = matrix + min(origin + row + i * kRowsApart, size - 1) * pitch + (first_k + k_) * sizeof(T);
      } else {
        const size_t column_chunk = min(origin / kPerChunk + chunk, (size - 1) / kPerChunk);
        from_[i] = matrix + (first_k + row + i * kRowsApart) * pitch + column_chunk * kChunk;
      }
    }
  }

  /// A step's copies are spread over its slices, so that they do not hold up the products.
  SYSTOLE_DEVICE void copy(SharedAddress tile, int slice, int k_left) {
#pragma unroll
    for (int i = 0; i < kCopies; ++i) {
      if (i * (kSlices - 1) / kCopies == slice) {
        const bool inside = k_ + (KAlongRows ? 0 : i * kRowsApart) < k_left;
        cp_async(tile + to_ + i * kRowsApart * kStepBytes, from_[i], inside ? kChunk : 0);
        from_[i] += advance_;
      }
    }
  }

 private:
  static constexpr int kPerRow = KAlongRows ? 8 : Extent / 8;
  static constexpr int kRowsApart = Threads / kPerRow;
  static constexpr int kCopies = Extent * 8 / Threads;
  static_assert(kRowsApart % 8 == 0, "a thread's copies share one phase of the swizzle");

  const char* from_[kCopies];
  size_t advance_;
  unsigned to_;
  int k_;
};

/// A warp's part of the tile.
template <class T, Layout B, MmaTile Tile>
class WarpProduct {
 public:
  SYSTOLE_DEVICE WarpProduct() {
    const unsigned a_offset = swizzled((row_ + lane_ % 16) * kStepBytes + lane_ / 16 * kChunk);
    const unsigned b_offset =
        B == Layout::nk
            ? swizzled((column_ + lane_ % 8 + lane_ / 16 * 8) * kStepBytes + lane_ / 8 % 2 * kChunk)
            : column_ / 64 * kPanelBytes + swizzled(lane_ % 16 * kStepBytes + column_ % 64 * 2 + lane_ / 16 * kChunk);
    a_offset_ = a_offset;
    b_offset_ = Tile.rows * kStepBytes + b_offset;
  }

  SYSTOLE_DEVICE void load_first(SharedAddress stage) {
#pragma unroll
    for (int piece = 0; piece < kPieces; ++piece) {
      load(stage, 0, piece);
    }
  }

  /// Fragments are double-buffered: the next slice's load from `stage` in between this one's products. A burst of
  /// loads would leave the tensor core idle. `meanwhile` runs after the last load.
  template <class Meanwhile>
  SYSTOLE_DEVICE void multiply(int slice, SharedAddress stage, Meanwhile meanwhile) {
    constexpr int kProducts = 2 * kAcross * kDown;
    constexpr int kSpacing = max(1, 3 * kProducts / 4 / kPieces);
#pragma unroll
    for (int index = 0; index < kProducts; ++index) {
      const int i = index % kDown;
      const int j = index / kDown;
      if (index % kSpacing == 0 && index / kSpacing < kPieces) {
        load(stage, (slice + 1) % kSlices, index / kSpacing);
      }
      mma<T>(sums_[i][j], a_[slice % 2][i], b_[slice % 2][j / 2][j % 2 * 2], b_[slice % 2][j / 2][j % 2 * 2 + 1]);
      if (index == kSpacing * kPieces - 1) {
        meanwhile();
      }
    }
  }

  // NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): these offsets lie within one tile.
  /// Four lanes fill a sector.
  SYSTOLE_DEVICE void store_sums(const Product& p, Place origin) const {
    using Two = Sum<T> __attribute__((ext_vector_type(2)));
    const int column = origin.column + int(column_ + lane_ % 4 * 2);
#pragma unroll
    for (int i = 0; i < 2 * kDown; ++i) {
      const int row = origin.row + int(row_ + lane_ / 4) + 8 * i;
      Two* to = reinterpret_cast<Two*>(p.c_row(row)) + column / 2;
      const int columns_left = row < p.m ? p.n - column : 0;
#pragma unroll
      for (int j = 0; j < 2 * kAcross; ++j) {
        if (8 * j < columns_left) {
          to[4 * j] = Two{sums_[i / 2][j][i % 2 * 2], sums_[i / 2][j][i % 2 * 2 + 1]};
        }
      }
    }
  }

  /// Goes through shared memory, so that each lane can store 16 bytes and the warp whole lines.
  SYSTOLE_DEVICE void store_narrow(const Product& p, Place origin, char* shared) const {
    constexpr int kPitch = Tile.warp_columns * 2 + kChunk;
    constexpr int kPerRow = Tile.warp_columns / 8;
    constexpr int kRowsApart = 32 / kPerRow;
    static_assert(Tile.threads() / 32 * Tile.warp_rows * kPitch <= Tile.stages * Tile.stage_bytes());
    char* patch = shared + threadIdx.x / 32 * Tile.warp_rows * kPitch;
    auto* mine = reinterpret_cast<unsigned*>(patch + lane_ / 4 * kPitch) + lane_ % 4;
#pragma unroll
    for (int i = 0; i < 2 * kDown; ++i) {
#pragma unroll
      for (int j = 0; j < 2 * kAcross; ++j) {
        mine[2 * i * kPitch + 4 * j] = pack<T>(sums_[i / 2][j][i % 2 * 2], sums_[i / 2][j][i % 2 * 2 + 1]);
      }
    }
    __syncwarp();
    using Chunk = unsigned __attribute__((ext_vector_type(4)));
    const int row = origin.row + int(row_ + lane_ / kPerRow);
    const int column = origin.column + int(column_ + lane_ % kPerRow * 8);
    const int rows_left = column < p.n ? p.m - row : 0;
    const char* from = patch + lane_ / kPerRow * kPitch + lane_ % kPerRow * kChunk;
    char* to = p.c_row(row) + column * sizeof(T);
#pragma unroll
    for (int i = 0; i < Tile.warp_rows; i += kRowsApart) {
      const Chunk chunk = *reinterpret_cast<const Chunk*>(from + i * kPitch);
      if (i < rows_left) {
        *reinterpret_cast<Chunk*>(to + i * p.c_pitch) = chunk;
      }
    }
  }
  // NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

 private:
  static constexpr int kDown = Tile.warp_rows / 16;
  static constexpr int kAcross = Tile.warp_columns / 16;
  static constexpr int kWarpsAcross = Tile.columns / Tile.warp_columns;
  static constexpr int kPieces = kDown + kAcross;

  /// A piece is 16 rows of a, or 16 columns of b.
  SYSTOLE_DEVICE void load(SharedAddress stage, int slice, int piece) {
    const int j = piece - kDown;
    if (j < 0) {
      ldmatrix(a_[slice % 2][piece], stage + (a_offset_ ^ slice * 32) + piece * 16 * kStepBytes);
    } else if constexpr (B == Layout::nk) {
      ldmatrix(b_[slice % 2][j], stage + (b_offset_ ^ slice * 32) + j * 16 * kStepBytes);
    } else {
      ldmatrix_transposed(b_[slice % 2][j], stage + (b_offset_ ^ j * 32) + slice * 16 * kStepBytes);
    }
  }

  unsigned lane_ = threadIdx.x % 32;
  unsigned row_ = threadIdx.x / 32 / kWarpsAcross * Tile.warp_rows;
  unsigned column_ = threadIdx.x / 32 % kWarpsAcross * Tile.warp_columns;
  unsigned a_offset_;
  unsigned b_offset_;
  unsigned a_[2][kDown][4];
  unsigned b_[2][kAcross][4];
  Sum<T> sums_[kDown][2 * kAcross][4] = {};
};

template <class T, Layout B, MmaTile Tile>
SYSTOLE_DEVICE void mma_kernel(const Product& p) {
  extern __shared__ __align__(1024) char shared[];
  constexpr int kStep = kStepBytes / sizeof(T);
  const Place origin = block_origin<Tile.rows, Tile.columns>(p);
  const int first_k = int(blockIdx.y) * p.steps * kStep;
  const int steps = sampled_bound<0>(p.steps);
  TileCopier<T, Tile.rows, true, Tile.threads()> a(p.a, p.a_pitch, origin.row, p.m, first_k);
  TileCopier<T, Tile.columns, B == Layout::nk, Tile.threads()> b(p.b, p.b_pitch, origin.column, p.n, first_k);
  WarpProduct<T, B, Tile> warp;

  const SharedAddress ring = shared_address(shared);
  SharedAddress filling = ring;
  int k_left = min(p.k - first_k, steps * kStep);
  const auto copy = [&](int slice) __attribute__((always_inline)) {
    a.copy(filling, slice, k_left);
    b.copy(filling + Tile.rows * kStepBytes, slice, k_left);
  };
#pragma unroll
  for (int stage = 0; stage < Tile.stages - 1; ++stage) {
#pragma unroll
    for (int slice = 0; slice < kSlices - 1; ++slice) {
      copy(slice);
    }
    cp_async_commit();
    k_left -= kStep;
    filling += Tile.stage_bytes();
  }
  cp_async_wait<Tile.stages - 2>();
  __syncthreads();

  SharedAddress reading = ring;
  warp.load_first(reading);
  for (int step = 0; step < steps; ++step) {
    lap<0>();
#pragma unroll
    for (int slice = 0; slice < kSlices - 1; ++slice) {
      warp.multiply(slice, reading, [&]() __attribute__((always_inline)) { copy(slice); });
    }
    // The last slice is in registers, so its stage is free, and its products hide the first loads from the next.
    cp_async_commit();
    cp_async_wait<Tile.stages - 2>();
    __syncthreads();
    k_left -= kStep;
    filling = reading;
    reading = reading == ring + (Tile.stages - 1) * Tile.stage_bytes() ? ring : reading + Tile.stage_bytes();
    warp.multiply(kSlices - 1, reading, [] {});
  }
  cp_async_wait<0>();

  if constexpr (kNarrows<T>) {
    if (p.output != Output::kSums) {
      __syncthreads();
      warp.store_narrow(p, origin, shared);
      return;
    }
  }
  warp.store_sums(p, origin);
}

#define SYSTOLE_MMA_KERNEL(T, B, rows, columns, warp_rows, warp_columns, stages, registers)     \
  SYSTOLE_MATMUL_KERNEL(mma_##T##_##B##_##rows##x##columns,                                     \
                        (MmaTile{rows, columns, warp_rows, warp_columns, stages}.threads()), 1, \
                        mma_kernel<T, Layout::B, MmaTile{rows, columns, warp_rows, warp_columns, stages}>)

}  // namespace systole::gpu::matmul
