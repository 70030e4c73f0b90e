#pragma once

#include <systole/hal/mxu_registers.hpp>
#include <systole/hal/scheduler.hpp>

namespace systole::hal {

/// Room in VMEM, and who last used it.
struct TileBuffer {
  Address address = 0;
  Scheduler::History history;

  /// If the MXUs shared the last write: the block that they wrote. Otherwise its address is 0.
  Address product = 0;
  uint64_t product_rows = 0;
  uint64_t product_cols = 0;
};

/// A block of a matrix in VMEM. Commands on any part of a buffer are ordered as if they touched all of it.
struct Tile {
  TileBuffer* buffer = nullptr;
  Matrix matrix{};
  uint64_t rows = 0;
  uint64_t cols = 0;
  DataType type = DataType::kF32;
  bool by_columns = false;  ///< `matrix` holds its transpose.

  /// For a matmul's b, or an input that a vector program loads transposed.
  constexpr Tile transposed() const { return {buffer, matrix, cols, rows, type, !by_columns}; }

  constexpr Matrix from(uint64_t row, uint64_t col) const {
    return by_columns ? matrix.from(col, row * size_of(type)) : matrix.from(row, col * size_of(type));
  }

  /// The part that starts at this row and column, cut short at the tile's edges.
  constexpr Tile part(uint64_t row, uint64_t col, uint64_t most_rows, uint64_t most_cols) const {
    const uint64_t rows_left = row < rows ? rows - row : 0;
    const uint64_t cols_left = col < cols ? cols - col : 0;
    return {buffer,
            from(row, col),
            most_rows < rows_left ? most_rows : rows_left,
            most_cols < cols_left ? most_cols : cols_left,
            type,
            by_columns};
  }

  /// The top left corner, as large as another tile: for scratch beside a ragged block.
  constexpr Tile like(const Tile& other) const { return part(0, 0, other.rows, other.cols); }
};

}  // namespace systole::hal
