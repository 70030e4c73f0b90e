#pragma once

#include <systole/compiler/gpu/code/warp_sums.hpp>
#include <systole/compiler/gpu/launches.hpp>

// A generated kernel for any product.
namespace systole::compiler::cuda {

struct ProductTiling {
  MathUnit unit = MathUnit::kMma;
  unsigned rows = 0;
  unsigned columns = 0;
  unsigned warp_rows = 0;
  unsigned warp_columns = 0;
  unsigned stages = 2;
  unsigned step = 0;        ///< Elements of k.
  std::uint64_t steps = 0;  ///< In each part of k.
  std::uint64_t parts = 1;
  std::uint64_t group = 1;  ///< Rows of tiles in a band of the order in which they run.
  double cycles = 0;        ///< Rough, and only for choosing.

  unsigned threads() const { return 32 * (rows / warp_rows) * (columns / warp_columns); }
  std::string text() const;
};

/// Throws InputError if no tile fits an SM.
ProductTiling tile_product(const Launches& launches, const ProductStep& product);

/// If k is split, each part stores its result just after that of the part before.
KernelCall product_kernel(std::span<const Stored> buffers, const ProductStep& product, const ProductTiling& tiling);

}  // namespace systole::compiler::cuda
