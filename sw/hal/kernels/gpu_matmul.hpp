#pragma once

#include <stdint.h>

#include "../data_type.hpp"

// What the GPU's matmul kernels and their planner agree on. A tile covers `rows` of c and `columns` of c.
namespace systole::hal::gpu_matmul {

/// The tensor-core kernels take so many bytes of k at a step: one row of the widest swizzle.
inline constexpr int kStepBytes = 128;

/// Elements of k at a step of the other kernels.
inline constexpr int kNaiveStep = 8;
inline constexpr int kSharedStep = 32;
inline constexpr int kRegistersStep = 8;

/// Threads in a block of the kernels that come before and after a product.
inline constexpr int kHelperThreads = 256;

/// A block of the transposing kernel covers a square of this side, in elements.
inline constexpr int kTransposeSide = 64;

/// How a kernel stores c.
enum class Output : int32_t {
  kSums,  ///< As f32 or i32, with one matrix for each part of k.
  kBf16,
  kF16,
};

struct MmaTile {
  int rows;
  int columns;
  int warp_rows;
  int warp_columns;
  int stages;

  constexpr int threads() const { return 32 * (rows / warp_rows) * (columns / warp_columns); }
  constexpr int stage_bytes() const { return (rows + columns) * kStepBytes; }
};

/// X(rows, columns, warp_rows, warp_columns, stages, the most registers that ptxas gives it)
#define SYSTOLE_MMA_TILES_OF_ALL_TYPES(X) X(128, 128, 64, 32, 3, 192) X(16, 64, 16, 16, 4, 96)
#define SYSTOLE_MMA_TILES(X) \
  SYSTOLE_MMA_TILES_OF_ALL_TYPES(X) X(128, 256, 64, 64, 3, 255) X(64, 128, 32, 64, 3, 192) X(64, 64, 32, 32, 5, 128)

/// Which operand the two blocks of a cluster have in common. Each fetches half of it for both.
enum class Pairing : int32_t { kNone, kShareA, kShareB };

/// wgmma's M, which is always 64, runs along the columns. So the rows, its N, can follow a ragged m closely.
struct WgmmaTile {
  static constexpr int kPanel = 64;  ///< Columns of one wgmma, and of one box of b or c.
  static constexpr int kPanelBytes = kPanel * kStepBytes;
  static constexpr int kPiece = 16;  ///< Rows of one box of c.
  static constexpr int kPieceBytes = kPiece * kPanel * 2;
  static constexpr int kMostStages = 16;
  static constexpr int kBarrierBytes = 2 * 8 * kMostStages;

  int rows;
  int columns;
  int round;  ///< Pieces of c that a consumer sends off at a time. It has room for two rounds.

  constexpr int consumers() const { return columns == kPanel ? 1 : 2; }
  constexpr int threads() const { return 128 * (consumers() + 1); }
  constexpr int stage_bytes() const { return (rows + columns) * kStepBytes; }
  constexpr int staging_bytes() const { return consumers() * 2 * round * kPieceBytes; }
  constexpr int shared_bytes(int stages) const { return stages * stage_bytes() + staging_bytes() + kBarrierBytes; }
};

/// X(rows, columns, round)
#define SYSTOLE_WGMMA_TILES_OF_ALL_TYPES(X) X(128, 256, 4) X(96, 128, 3) X(16, 64, 1)
// clang-format off
#define SYSTOLE_WGMMA_TILES(X)                                \
  SYSTOLE_WGMMA_TILES_OF_ALL_TYPES(X)                         \
  X(192, 256, 6) X(176, 256, 6) X(160, 256, 2) X(144, 256, 3) \
  X(240, 128, 4) X(224, 128, 4) X(208, 128, 4) X(192, 128, 4) \
  X(176, 128, 4) X(160, 128, 4) X(144, 128, 3) X(128, 128, 4) \
  X(112, 64, 4) X(48, 64, 3)
// clang-format on

}  // namespace systole::hal::gpu_matmul
