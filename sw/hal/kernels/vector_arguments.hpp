#pragma once

#include <systole/hal/data_type.hpp>
#include <systole/hal/kernels/tiling.hpp>
#include <systole/hal/memory_map.hpp>

namespace systole::hal {

/// One core's part of a copy.
struct CopyArguments {
  Address x = 0;
  Address y = 0;
  uint64_t bytes = 0;
  uint64_t share = 0;  ///< Bytes for each DMA engine.
};

/// What the kernels that use the VPU need.
inline constexpr unsigned kVectorSemaphores = 3;

/// One core's part of a sum, with the matrices as flat runs of elements.
struct AddArguments {
  Address x = 0;
  Address w = 0;
  Address y = 0;
  uint64_t elements = 0;
  uint64_t block = 0;
  uint64_t width = 0;  ///< The VPU sees a block as rows of this many elements.
  DataType type = DataType::kBf16;

  /// With two buffers for each of x, w and y.
  constexpr uint64_t vmem_bytes() const { return 6 * map::vmem_aligned(block * size_of(type)); }
};

/// One core's rows of a softmax or an rmsnorm, and how to tile them.
struct RowArguments {
  static constexpr unsigned kStatistics = 2;

  Address x = 0;
  Address gain = 0;  ///< 0 for none.
  Address y = 0;
  uint64_t rows = 0;  ///< With 0 the core has nothing to do.
  uint64_t cols = 0;
  uint64_t tile_rows = 0;
  uint64_t tile_cols = 0;  ///< In one pass, all of them.
  uint64_t band_rows = 0;  ///< Rows whose statistics VMEM holds at once.
  DataType type = DataType::kBf16;
  bool two_pass = false;

  constexpr uint64_t tile_bytes() const { return tile_rows * tile_cols * size_of(type); }
  constexpr uint64_t gain_bytes() const { return gain != 0 ? tile_cols * size_of(type) : 0; }
  constexpr uint64_t statistic_bytes() const { return band_rows * sizeof(float); }

  /// With two buffers for each of x, y and the gain.
  constexpr uint64_t vmem_bytes() const {
    return 4 * map::vmem_aligned(tile_bytes()) + 2 * map::vmem_aligned(gain_bytes()) +
           kStatistics * map::vmem_aligned(statistic_bytes());
  }
};

inline constexpr double kRmsNormEpsilon = 1e-6;

}  // namespace systole::hal
