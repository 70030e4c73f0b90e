// Attention on the f32 lanes, for any type and head size. A warp has 8 packed rows. For the scores each lane takes one
// key, and for the values four columns. The blocks along y share a wide head's columns, and each works out all scores.
#include "attention/problem.cuh"
#include "vector/elements.cuh"

using namespace systole::gpu;
using systole::hal::ScorePass;
using Tile = systole::hal::GeneralAttentionTile;

extern __shared__ float4 quads[];

namespace {

constexpr int kWarpRows = 8;

template <class T>
class GeneralBlock {
 public:
  SYSTOLE_DEVICE GeneralBlock(const Task& task, unsigned width) : task_(task), width_(width) {
#pragma unroll
    for (float& top : top_) {
      top = -FLT_MAX;
    }
  }

  SYSTOLE_DEVICE unsigned steps() const {
    return task_.steps(task_.query_of((task_.tile + 1) * Tile::kRows - 1), Tile::kKeys);
  }

  SYSTOLE_DEVICE int look_up(int first_key) const { return task_.cache_row(first_key + static_cast<int>(own_row_)); }

  /// If the head fits, Q is staged in the first step only.
  SYSTOLE_DEVICE void score(const T* q, const T* k, int keys, bool first_step) {
#pragma unroll
    for (float& score : scores_) {
      score = 0;
    }
#pragma unroll 1
    for (unsigned column = 0; column < task_.problem.dim; column += width_) {
      __syncthreads();
      if (first_step || task_.problem.dim > width_) {
        stage(q_, q, row_, column);
      }
      stage(keys_, k, keys, column);
      __syncthreads();
#pragma unroll 2
      for (unsigned quad = 0; quad < width_ / 4; ++quad) {
        const float4 key = keys_[quad * Tile::kPitch + lane_];
#pragma unroll
        for (int r = 0; r < kWarpRows; ++r) {
          const float4 query = q_[quad * Tile::kPitch + warp_row_ + r];
          scores_[r] =
              fmaf(query.w, key.w, fmaf(query.z, key.z, fmaf(query.y, key.y, fmaf(query.x, key.x, scores_[r]))));
        }
      }
    }
  }

  SYSTOLE_DEVICE void exchange_scores(float* matrix, int first_key, bool store) {
    const int key = first_key + static_cast<int>(lane_);
#pragma unroll
    for (int r = 0; r < kWarpRows; ++r) {
      const int row = __shfl_sync(kAllLanes, row_, r);
      if (row >= 0 && key < task_.length) {
        float& stored = matrix[int64_t{row} * task_.problem.cache.kv_len + key];
        if (store) {
          stored = scores_[r];
        } else {
          scores_[r] = stored;
        }
      }
    }
  }

  SYSTOLE_DEVICE void weigh(int first_key) {
    const int key = first_key + static_cast<int>(lane_);
#pragma unroll
    for (int r = 0; r < kWarpRows; ++r) {
      const unsigned query = __shfl_sync(kAllLanes, query_, r);
      bool seen = key < task_.reach(query);
      if (task_.problem.mask != nullptr) {
        seen &= task_.mask_allows(query, key);
      }
      const float score = bit_cast<float>(choose(seen, bit_cast<unsigned>(scores_[r]), bit_cast<unsigned>(-INFINITY)));
      float top = fmaxf(top_[r], score);
#pragma unroll
      for (int distance = 1; distance < 32; distance *= 2) {
        top = fmaxf(top, __shfl_xor_sync(kAllLanes, top, distance));
      }
      const float decay = exp2f((top_[r] - top) * task_.problem.scale);
      scores_[r] = exp2f((score - top) * task_.problem.scale);
      top_[r] = top;
      total_[r] = fmaf(total_[r], decay, scores_[r]);
#pragma unroll
      for (float& sum : sums_[r]) {
        sum *= decay;
      }
    }
  }

  SYSTOLE_DEVICE void add_values(const T* v, int keys) {
    __syncthreads();
    stage(keys_, v, keys, blockIdx.y * width_);
    weights_[lane_] = {scores_[0], scores_[1], scores_[2], scores_[3]};
    weights_[Tile::kKeys + lane_] = {scores_[4], scores_[5], scores_[6], scores_[7]};
    __syncthreads();
    const float4* values = keys_ + size_t{min(lane_, width_ / 4 - 1)} * Tile::kPitch;
#pragma unroll 2
    for (unsigned key = 0; key < Tile::kKeys; ++key) {
      const float4 value = values[key];
      const float4 upper = weights_[key];
      const float4 lower = weights_[Tile::kKeys + key];
      const float weights[kWarpRows] = {upper.x, upper.y, upper.z, upper.w, lower.x, lower.y, lower.z, lower.w};
#pragma unroll
      for (int r = 0; r < kWarpRows; ++r) {
        sums_[r][0] = fmaf(weights[r], value.x, sums_[r][0]);
        sums_[r][1] = fmaf(weights[r], value.y, sums_[r][1]);
        sums_[r][2] = fmaf(weights[r], value.z, sums_[r][2]);
        sums_[r][3] = fmaf(weights[r], value.w, sums_[r][3]);
      }
    }
  }

  /// A row that saw no key has sums of 0, and keeps them.
  SYSTOLE_DEVICE void store(T* o) const {
    const unsigned first = blockIdx.y * width_;
    const unsigned end = min(first + width_, task_.problem.dim);
#pragma unroll
    for (int r = 0; r < kWarpRows; ++r) {
      float total = total_[r];
#pragma unroll
      for (int distance = 1; distance < 32; distance *= 2) {
        total += __shfl_xor_sync(kAllLanes, total, distance);
      }
      const float factor = fast_reciprocal(fmaxf(total, 1));
      const int row = __shfl_sync(kAllLanes, row_, r);
      if (task_.problem.row_statistics != nullptr && row >= 0 && lane_ == 0) {
        task_.problem.row_statistics[row] = {top_[r], total};
      }
#pragma unroll
      for (unsigned i = 0; i < 4; ++i) {
        if (const unsigned column = first + 4 * lane_ + i; row >= 0 && column < end) {
          o[int64_t{row} * task_.problem.dim + column] = from_float<T>(sums_[r][i] * factor);
        }
      }
    }
  }

 private:
  /// The warp widens 8 rows into [width / 4, rows] quads. Lane r knows where row r is, or has -1 for zeros.
  SYSTOLE_DEVICE void stage(float4* to, const T* from, int rows, unsigned first) const {
    const unsigned dim = task_.problem.dim;
#pragma unroll 1
    for (unsigned start = 0; start < width_; start += 32) {
      const unsigned column = start + lane_;
      const T* source = from + min(first + column, dim - 1);
      float values[kWarpRows];
#pragma unroll
      for (int r = 0; r < kWarpRows; ++r) {
        const int row = __shfl_sync(kAllLanes, rows, r);
        const float value = to_float(__ldg(source + size_t{static_cast<unsigned>(max(row, 0))} * dim));
        values[r] = row >= 0 && first + column < dim ? value : 0;
      }
      if (column < width_) {
#pragma unroll
        for (int r = 0; r < kWarpRows; ++r) {
          reinterpret_cast<float*>(to + size_t{column / 4} * Tile::kPitch + warp_row_ + r)[column % 4] = values[r];
        }
      }
    }
  }

  const Task& task_;
  const unsigned width_;
  const unsigned lane_ = threadIdx.x % 32;
  const unsigned warp_row_ = threadIdx.x / 32 * kWarpRows;
  const unsigned own_row_ = warp_row_ + lane_ % kWarpRows;
  const int row_ = task_.row_of(task_.tile * Tile::kRows + own_row_);
  const unsigned query_ = task_.query_of(task_.tile * Tile::kRows + own_row_);
  float4* const weights_ = quads + warp_row_ * Tile::kKeys / 4;
  float4* const q_ = quads + Tile::kRows * Tile::kKeys / 4;
  float4* const keys_ = q_ + size_t{width_ / 4} * Tile::kPitch;  ///< Of K, and then of V.
  float scores_[kWarpRows] = {};
  float top_[kWarpRows];
  float total_[kWarpRows] = {};  ///< Of this lane's keys.
  float sums_[kWarpRows][4] = {};
};

template <class T>
SYSTOLE_DEVICE void attend(const Problem& problem, const T* q, const T* k, const T* v, T* o, float* scores,
                           ScorePass pass, unsigned width) {
  const Task task(problem);
  GeneralBlock<T> block(task, width);
  const int steps = sampled_bound<0>(block.steps());
  int first_key = (block.steps() - 1) * Tile::kKeys;
#pragma unroll 1
  for (int step = 0; step < steps; ++step, first_key -= static_cast<int>(Tile::kKeys)) {
    lap<0>();
    const int keys = block.look_up(first_key);
    if (pass != ScorePass::kLoad) {
      block.score(q, k, keys, step == 0);
    }
    if (pass != ScorePass::kStream) {
      block.exchange_scores(scores, first_key, pass == ScorePass::kStore);
    }
    if (pass != ScorePass::kStore) {
      block.weigh(first_key);
      block.add_values(v, keys);
    }
  }
  if (pass != ScorePass::kStore) {
    block.store(o);
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define ATTENTION_KERNEL(name, T)                                                                                 \
  extern "C" __global__ __launch_bounds__(Tile::kThreads, 3) void attention_general_##name(                       \
      const T* q, const T* k, const T* v, T* o, float* scores, ScorePass pass, unsigned width, Problem problem) { \
    attend(problem, q, k, v, o, scores, pass, width);                                                             \
  }
// NOLINTEND(bugprone-macro-parentheses)
SYSTOLE_FLOAT_TYPES(ATTENTION_KERNEL)
