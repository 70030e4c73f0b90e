#pragma once

#include <systole/host/gpu/gpu_launch.hpp>
#include <systole/host/matmul/gpu_matmul_tiling.hpp>

// The launch of a shipped matmul kernel, on matrices that lie anywhere.
namespace systole {

/// Rows of sums are padded to so many elements: a sector.
inline constexpr std::uint64_t kSumsAlignment = 8;

/// From the `registers` rung up, each row starts at a multiple of 16 bytes, and is padded to one with zeros.
struct GpuMatrix {
  BufferArgument start;
  DataType type;
  std::uint64_t rows;
  std::uint64_t columns;
  std::uint64_t pitch;  ///< Elements.
};

/// Of those that keep the operands' precision.
Rung fastest_rung(const GpuConfig& gpu, DataType type);

/// Its type is f16 where the rung cannot read 8-bit floats.
GpuProduct gpu_product(const GpuConfig& gpu, Rung rung, const ProductShape& shape, DataType type, DataType out_type);

/// Throws InputError if no grid has so many blocks.
unsigned product_grid_size(std::uint64_t blocks);

/// `b` is [n, k] if it is `transposed`. Unless the kernel stores c, `out` takes the sums of each part of k in turn.
KernelCall gpu_product_call(const GpuProduct& product, const GpuTiling& tiling, bool transposed, const GpuMatrix& a,
                            const GpuMatrix& b, const GpuMatrix& out);

}  // namespace systole
