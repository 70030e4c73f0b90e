#pragma once

// The softmax between two tensor-core products. mma and wgmma lay their sums out alike: a thread has two rows, 8 apart,
// and in each, two neighbours of every 8 columns. Four lanes share those rows.
#include "problem.cuh"

namespace systole::gpu {

constexpr int row_of_sum(int index) { return index / 2 % 2; }

/// From the thread's first column.
constexpr int column_of_sum(int index) { return index / 4 * 8 + index % 2; }

SYSTOLE_DEVICE int first_column() { return static_cast<int>(threadIdx.x % 4 * 2); }

/// Sets the scores of hidden keys to -infinity.
template <int Keys>
class Visibility {
 public:
  /// `earliest` is the warp's first query, and the others are the thread's.
  SYSTOLE_DEVICE Visibility(const Task& task, unsigned earliest, unsigned upper, unsigned lower)
      : task_(task),
        seen_by_all_(task.problem.mask != nullptr ? task.first_new() : task.reach(earliest)),
        queries_{upper, lower} {}

  SYSTOLE_DEVICE void hide(float (&scores)[Keys / 2], int first_key) const {
    if (first_key + Keys <= seen_by_all_) {
      return;
    }
    const int key = first_key + first_column();
    const unsigned seen[2] = {seen_keys(queries_[0], key), seen_keys(queries_[1], key)};
#pragma unroll
    for (int i = 0; i < Keys / 2; ++i) {
      scores[i] = (seen[row_of_sum(i)] & 1U << (i / 4 * 2 + i % 2)) != 0 ? scores[i] : -INFINITY;
    }
  }

 private:
  /// A bit for each of the thread's columns.
  SYSTOLE_DEVICE unsigned seen_keys(unsigned query, int key) const {
    const unsigned reached = min(max(task_.reach(query) - key, 0), Keys);
    unsigned seen = (uint64_t{1} << (reached / 8 * 2 + min(reached % 8, 2U))) - 1;
    if (task_.problem.mask != nullptr) {
#pragma unroll 2
      for (int bit = 0; bit < Keys / 4; ++bit) {
        seen &= ~(unsigned{!task_.mask_allows(query, key + bit / 2 * 8 + bit % 2)} << bit);
      }
    }
    return seen;
  }

  const Task& task_;
  int seen_by_all_;
  unsigned queries_[2];
};

/// Keeps each row's greatest score so far, and the sum of its weights relative to that.
template <class T>
class OnlineSoftmax {
 public:
  /// Turns scores into weights. The greatest is subtracted before the scale, so logits of any size work.
  template <int Count>
  SYSTOLE_DEVICE void weigh(float (&scores)[Count], float scale) {
    float top[2] = {top_[0], top_[1]};
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      top[row_of_sum(i)] = fmaxf(top[row_of_sum(i)], scores[i]);
    }
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      top[row] = fmaxf(top[row], __shfl_xor_sync(kAllLanes, top[row], 1));
      top[row] = fmaxf(top[row], __shfl_xor_sync(kAllLanes, top[row], 2));
      decay_[row] = fast_exp2((top_[row] - top[row]) * scale);
      total_[row] *= decay_[row];
      top_[row] = top[row];
    }
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      scores[i] = fast_exp2(fmaf(scores[i] - top[row_of_sum(i)], scale, kBoost));
    }
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      total_[row_of_sum(i)] += scores[i];
    }
  }

  /// Brings the sums of earlier steps to the scale of the latest weights.
  template <int Count>
  SYSTOLE_DEVICE void rescale(float (&sums)[Count]) const {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      sums[i] *= decay_[row_of_sum(i)];
    }
  }

  SYSTOLE_DEVICE float top(int row) const { return top_[row]; }

  SYSTOLE_DEVICE float total(int row) const {
    const float pair = total_[row] + __shfl_xor_sync(kAllLanes, total_[row], 1);
    return pair + __shfl_xor_sync(kAllLanes, pair, 2);
  }

  /// Of the thread's two rows; -1 for one that does not exist.
  SYSTOLE_DEVICE void store_statistics(float2* statistics, int upper, int lower) const {
    const float2 both[2] = {{top(0), total(0)}, {top(1), total(1)}};
    if (first_column() == 0 && upper >= 0) {
      statistics[upper] = both[0];
    }
    if (first_column() == 0 && lower >= 0) {
      statistics[lower] = both[1];
    }
  }

  /// A row that saw no key has sums of 0, and keeps them.
  template <int Count>
  SYSTOLE_DEVICE void normalize(float (&sums)[Count]) const {
    const float factor[2] = {fast_reciprocal(fmaxf(total(0), 1)), fast_reciprocal(fmaxf(total(1), 1))};
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      sums[i] *= factor[row_of_sum(i)];
    }
  }

 private:
  /// f16 would lose the small weights, so they are 2^15 times larger.
  static constexpr float kBoost = kSame<T, f16> ? 15 : 0;

  float top_[2] = {-FLT_MAX, -FLT_MAX};
  float total_[2] = {};  ///< Of this thread's columns.
  float decay_[2] = {};
};

/// Rounds sums to the left operands of further products, 16 columns each.
template <class T, int Count>
SYSTOLE_DEVICE void to_operands(const float (&sums)[Count], unsigned (&operands)[Count / 8][4]) {
#pragma unroll
  for (int i = 0; i < Count / 2; ++i) {
    operands[i / 4][i % 4] = pack<T>(sums[2 * i], sums[2 * i + 1]);
  }
}

/// A matrix of 16-bit elements in shared memory, as swizzled panels of 64 columns.
template <int Rows>
struct Panels {
  static constexpr unsigned kPanelBytes = Rows * hal::kPanelRowBytes;

  SharedAddress start;

  /// A chunk is 16 bytes. The lane's own row, and its chunk within a panel, stand apart from the constants that are
  /// added to them, so that few addresses need registers. `row` is a multiple of 4, and neither sum carries.
  SYSTOLE_DEVICE SharedAddress at(unsigned lane_row, unsigned lane_chunk, unsigned row, unsigned chunk) const {
    const unsigned lane = lane_row * hal::kPanelRowBytes + (lane_chunk ^ lane_row % 8) * 16;
    return start + (lane ^ (chunk % 8 ^ row % 8) * 16) + (row * hal::kPanelRowBytes + chunk / 8 * kPanelBytes);
  }
};

}  // namespace systole::gpu
