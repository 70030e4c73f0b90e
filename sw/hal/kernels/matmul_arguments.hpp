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
  uint64_t tile_m = 0;
  uint64_t tile_n = 0;
  uint64_t tile_k = 0;
  uint64_t mxus_down = 1;  ///< The MXUs share each tile of c as a grid with this many rows.
  uint64_t overlap = 1;    ///< 0: fetch, multiply and store strictly in turn.

  constexpr uint64_t a_bytes() const { return tile_m * tile_k * size_of(product.type); }
  constexpr uint64_t b_bytes() const { return tile_k * tile_n * size_of(product.type); }
  constexpr uint64_t c_bytes() const { return tile_m * tile_n * size_of(product.out_type); }

  /// Where one MXU keeps its unrounded sums from one tile of k to the next.
  constexpr uint64_t partial_bytes(uint64_t mxus, const Granules& granules) const {
    const uint64_t sums = share_of(tile_m, mxus_down, granules.m) * share_of(tile_n, mxus / mxus_down, granules.n);
    return tile_k < product.k ? map::vmem_aligned(sums * size_of(sum_type(product.type))) : 0;
  }

  /// With two buffers for each of a, b and c.
  constexpr uint64_t vmem_bytes(uint64_t mxus, const Granules& granules) const {
    return 2 * (map::vmem_aligned(a_bytes()) + map::vmem_aligned(b_bytes()) + map::vmem_aligned(c_bytes())) +
           mxus * partial_bytes(mxus, granules);
  }
};

}  // namespace systole::hal
