#pragma once

// The parts from which the mma kernels are put together. Each of a block's four warps has 16 packed rows.
#include "online_softmax.cuh"

extern __shared__ __align__(1024) char tiles_in_shared[];

namespace systole::gpu {

template <class T, int Width, int Keys>
class MmaBlock {
 public:
  using Tile = hal::MmaAttentionTile;
  using Scores = float[Keys / 2];
  using Sums = float[Width / 2];

  SYSTOLE_DEVICE explicit MmaBlock(const Task& task)
      : task_(task), first_row_(task.tile * Tile::kRows + warp_ * Tile::kWarpRows) {}

  /// A warp without rows only helps to fetch.
  SYSTOLE_DEVICE bool has_rows() const { return first_row_ < task_.packed_rows(); }

  SYSTOLE_DEVICE unsigned steps() const {
    return task_.steps(task_.query_of((task_.tile + 1) * Tile::kRows - 1), Keys);
  }

  /// The row of q and o for one of the thread's two rows of sums, or -1.
  SYSTOLE_DEVICE int row(int which) const { return task_.row_of(first_row_ + lane_ / 4 + 8 * which); }

  SYSTOLE_DEVICE Visibility<Keys> visibility() const {
    const unsigned upper = first_row_ + lane_ / 4;
    return {task_, task_.query_of(first_row_), task_.query_of(upper), task_.query_of(upper + 8)};
  }

  /// Each thread looks one key of a step up, for fetch_k and fetch_v.
  SYSTOLE_DEVICE int look_up(int first_key) const {
    return task_.cache_row(first_key + static_cast<int>(warp_ * kWarpKeys + lane_ % kWarpKeys));
  }

  SYSTOLE_DEVICE void fetch_q(const T* q) const { fetch(q_, q, task_.row_of(first_row_ + lane_ % 16)); }
  SYSTOLE_DEVICE void fetch_k(const T* k, int looked_up) const { fetch(k_, k, looked_up); }
  SYSTOLE_DEVICE void fetch_v(const T* v, int looked_up) const { fetch(v_, v, looked_up); }

  /// Until all that the block has fetched is there, and every warp is done with what it read before.
  static SYSTOLE_DEVICE void await() {
    cp_async_wait<0>();
    __syncthreads();
  }

  /// scores = Q K'
  SYSTOLE_DEVICE void score(Scores& scores) const {
    constexpr int kAcross = Keys / 16;
    unsigned queries[2][4];
#pragma unroll
    for (float& one : scores) {
      one = 0;
    }
    pipeline<Width / 16 * kAcross>(
        [&](int i, unsigned(&keys)[4]) {
          if (i % kAcross == 0) {
            ldmatrix(queries[i / kAcross % 2], q_.at(warp_ * 16 + lane_ % 16, lane_ / 16, 0, i / kAcross * 2));
          }
          ldmatrix(keys, k_.at(lane_ / 16 * 8 + lane_ % 8, lane_ / 8 % 2, i % kAcross * 16, i / kAcross * 2));
        },
        [&](int i, const unsigned(&keys)[4]) {
          mma<T>(scores + i % kAcross * 8, queries[i / kAcross % 2], keys[0], keys[1]);
          mma<T>(scores + i % kAcross * 8 + 4, queries[i / kAcross % 2], keys[2], keys[3]);
        });
  }

  /// sums += weights V
  SYSTOLE_DEVICE void add_values(const Scores& weights, Sums& sums) const {
    constexpr int kAcross = Width / 16;
    unsigned rounded[Keys / 16][4];
    to_operands<T>(weights, rounded);
    pipeline<Keys / 16 * kAcross>(
        [&](int i, unsigned(&values)[4]) {
          ldmatrix_transposed(values, v_.at(lane_ % 16, lane_ / 16, i / kAcross * 16, i % kAcross * 2));
        },
        [&](int i, const unsigned(&values)[4]) {
          mma<T>(sums + i % kAcross * 8, rounded[i / kAcross], values[0], values[1]);
          mma<T>(sums + i % kAcross * 8 + 4, rounded[i / kAcross], values[2], values[3]);
        });
  }

  /// Through the warp's rows of Q's buffer, so that each store writes whole lines.
  SYSTOLE_DEVICE void store(const Sums& sums, T* o) const {
    cp_async_wait<0>();
    __syncwarp();
#pragma unroll
    for (int i = 0; i < Width / 2; i += 2) {
      const SharedAddress chunk = q_.at(warp_ * 16 + lane_ / 4, 0, 8 * row_of_sum(i), i / 4);
      *shared_pointer<unsigned>(chunk + first_column() * sizeof(T)) = pack<T>(sums[i], sums[i + 1]);
    }
    __syncwarp();
    const int rows = task_.row_of(first_row_ + lane_ % 16);
#pragma unroll
    for (int r = 0; r < 16; r += 4) {
      const int row = __shfl_sync(kAllLanes, rows, r + lane_ / 8);
      auto* to = reinterpret_cast<uint4*>(o + size_t{static_cast<unsigned>(row)} * task_.problem.dim) + lane_ % 8;
#pragma unroll
      for (int panel = 0; panel < kPanels; ++panel) {
        const uint4 chunk = *shared_pointer<uint4>(q_.at(warp_ * 16 + lane_ / 8, lane_ % 8, r, panel * 8));
        if (row >= 0 && in_head(panel)) {
          to[ptrdiff_t{panel} * 8] = chunk;
        }
      }
    }
  }

 private:
  static constexpr int kPanels = Width / hal::kPanelColumns;
  static constexpr unsigned kWarpKeys = Keys / 4;

  /// Loads each fragment a few products before its use.
  template <int Count, class Load, class Use>
  static SYSTOLE_DEVICE void pipeline(Load load, Use use) {
    constexpr int kAhead = 3;
    unsigned fragments[kAhead + 1][4];
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      load(i, fragments[i]);
    }
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (i + kAhead < Count) {
        load(i + kAhead, fragments[(i + kAhead) % (kAhead + 1)]);
      }
      use(i, fragments[i % (kAhead + 1)]);
    }
  }

  SYSTOLE_DEVICE bool in_head(int panel) const {
    return panel * hal::kPanelColumns + lane_ % 8 * 8 < task_.problem.dim;
  }

  /// The warp copies its quarter of the rows, 8 lanes to a line. Lane r knows where row r is, or has -1 for zeros.
  template <int Rows>
  SYSTOLE_DEVICE void fetch(Panels<Rows> to, const T* from, int rows) const {
    const char* column = reinterpret_cast<const char*>(from) + size_t{lane_ % 8} * 16;
    const int row_bytes = task_.problem.dim * sizeof(T);
#pragma unroll
    for (int r = 0; r < Rows / 4; r += 4) {
      const int row = __shfl_sync(kAllLanes, rows, r + lane_ / 8);
      const char* line;
      // The compiler would widen both factors, and multiply in 64 bits.
      asm("mad.wide.s32 %0, %1, %2, %3;" : "=l"(line) : "r"(row), "r"(row_bytes), "l"(column));
      const unsigned bytes = row >= 0 ? 16 : 0;
#pragma unroll
      for (int panel = 0; panel < kPanels; ++panel) {
        // A head fills more than half of the panels, if there are several.
        const bool always = 2 * (panel + 1) <= kPanels;
        cp_async(to.at(warp_ * (Rows / 4) + lane_ / 8, lane_ % 8, r, panel * 8),
                 line + ptrdiff_t{panel} * hal::kPanelRowBytes, always || in_head(panel) ? bytes : 0);
      }
    }
    cp_async_commit();
  }

  const Task& task_;
  const unsigned lane_ = threadIdx.x % 32;
  const unsigned warp_ = threadIdx.x / 32;
  const unsigned first_row_;
  const Panels<Tile::kRows> q_{shared_address(tiles_in_shared)};
  const Panels<Keys> k_{q_.start + kPanels * q_.kPanelBytes};
  const Panels<Keys> v_{k_.start + kPanels * k_.kPanelBytes};
};

#define MMA_KERNEL(width, keys)                                                     \
  extern "C" __global__ __launch_bounds__(systole::hal::MmaAttentionTile::kThreads, \
                                          (systole::hal::MmaAttentionTile{width, keys}.blocks())) void

}  // namespace systole::gpu
