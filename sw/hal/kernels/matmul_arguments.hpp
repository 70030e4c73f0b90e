#pragma once

#include <systole/hal/kernels/tiling.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/hal/mxu_registers.hpp>

namespace systole::hal {

/// The multiples of m, n and k that fill an array with no padding. The streamed size takes whole sublanes.
struct Granules {
  uint64_t m;
  uint64_t n;
  uint64_t k;

  /// From an MXU's `rows`, `cols` and `dataflow` registers.
  static constexpr Granules of(uint64_t rows, uint64_t cols, uint64_t dataflow) {
    constexpr uint64_t kSublanes = 8;
    const Granules by_dataflow[] = {{kSublanes, cols, rows}, {rows, cols, kSublanes}, {cols, kSublanes, rows}};
    return by_dataflow[dataflow];
  }
};

/// One core's part of a product, and how to tile it.
struct MatmulArguments {
  static constexpr unsigned kSemaphores = 12;

  MxuCommand product{};  ///< In device memory. With m or n 0 the core has nothing to do.
  uint64_t tile_m = 0;   ///< No tile is larger than the product.
  uint64_t tile_n = 0;
  uint64_t tile_k = 0;
  uint64_t slice_k = 0;    ///< The first tiles are fetched and multiplied in slices this deep, at most tile_k.
  uint64_t mxus_down = 1;  ///< The MXUs share each tile of c as a grid, in whole granules.
  uint64_t mxus_across = 1;
  uint64_t granule_m = 1;
  uint64_t granule_n = 1;
  uint64_t partial_bytes = 0;  ///< Where one MXU keeps its unrounded sums from one block of k to the next.
  uint64_t overlap = 1;        ///< 0: fetch, multiply and store strictly in turn.

  constexpr uint64_t a_bytes() const { return tile_m * tile_k * size_of(product.type); }
  constexpr uint64_t b_bytes() const { return tile_k * tile_n * size_of(product.type); }
  constexpr uint64_t c_bytes() const { return tile_m * tile_n * size_of(product.out_type); }

  /// With two buffers for each of a, b and c.
  constexpr uint64_t vmem_bytes() const {
    return 2 * (map::vmem_aligned(a_bytes()) + map::vmem_aligned(b_bytes()) + map::vmem_aligned(c_bytes())) +
           mxus_down * mxus_across * partial_bytes;
  }
};

}  // namespace systole::hal
