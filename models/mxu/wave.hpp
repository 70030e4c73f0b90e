#pragma once

#include <cstddef>
#include <cstdint>
#include <systole/mxu/array.hpp>
#include <systole/mxu/fold_shape.hpp>
#include <vector>

namespace systole {

/// A control signal that enters at PE (0, 0) and moves right and down with the data, one PE each clock. Every PE with
/// the same row + column has it at the same time, so that diagonal is all its state.
class Token {
 public:
  bool issued() const { return diagonal_ >= 0; }
  std::ptrdiff_t diagonal() const { return diagonal_; }  ///< -1 until issued. It counts on beyond the far corner.
  bool reached(std::ptrdiff_t diagonal) const { return diagonal_ >= diagonal; }
  bool passed(std::ptrdiff_t diagonal) const { return diagonal_ > diagonal; }

  void issue_once() { diagonal_ += issued() ? 0 : 1; }
  void advance() { diagonal_ += issued() ? 1 : 0; }

 private:
  std::ptrdiff_t diagonal_ = -1;
};

/// Where element (i, j) of a matrix lies.
struct MatrixLayout {
  std::ptrdiff_t start = 0;
  std::ptrdiff_t i_stride = 0;
  std::ptrdiff_t j_stride = 0;

  std::ptrdiff_t operator()(std::ptrdiff_t i, std::ptrdiff_t j) const { return start + i * i_stride + j * j_stride; }
  MatrixLayout transposed() const { return {start, j_stride, i_stride}; }
};

/// A fold on its way through the PEs: its tokens, the counters at the corner that issue them, and its data at the
/// edges.
struct Wave {
  Wave(const Fold& fold, const ArrayConfig& config);

  /// Moves the tokens on by one clock, and issues those that the counters call for.
  void tick(const ArrayConfig& config);

  bool has_values() const { return sums != nullptr; }

  Token latch;    ///< ws, is: take a weight from the column bus.
  Token first;    ///< With the first step. In ws and is, swap the shadow weight in.
  Token last;     ///< With the last step.
  Token capture;  ///< os: move the finished sum to the shadow.
  Token drain;    ///< os: put the sum on the column bus.

  std::size_t rows_left;  ///< To load, or to drain.
  std::size_t steps_left;

  std::ptrdiff_t rows;
  std::ptrdiff_t cols;
  std::ptrdiff_t steps;
  std::ptrdiff_t rate;
  bool integer;

  std::vector<float> operands;  ///< This pass's terms of a, then of b.
  std::byte* sums;
  MatrixLayout left;    ///< In `operands`, by step and row.
  MatrixLayout top;     ///< In `operands`, by row (os: step) and column.
  MatrixLayout bottom;  ///< In `sums`, by step (os: row) and column.
};

}  // namespace systole
