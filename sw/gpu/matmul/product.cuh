#pragma once

#include "../../hal/kernels/gpu_matmul.hpp"
#include "../cuda/half.cuh"
#include "../cuda/math.cuh"
#include "../cuda/mma.cuh"
#include "../cuda/sampling.cuh"

// What all the matmul kernels share.
namespace systole::gpu::matmul {

using namespace hal::gpu_matmul;
using hal::DataType;
using i8 = int8_t;
using f32 = float;

/// How b lies in memory: as [k, n], or as [n, k].
enum class Layout : int { kn, nk };

struct Product {
  const char* a;
  const char* b;
  char* c;
  int m, n, k;
  size_t a_pitch, b_pitch, c_pitch;  ///< Bytes from row to row.
  Output output;
  int steps;  ///< Of one part of k. blockIdx.y says which part.
  int group;  ///< See tile_at().

  /// Sums of different parts lie in matrices of their own.
  SYSTOLE_DEVICE char* c_row(int row) const { return c + (size_t{blockIdx.y} * m + row) * c_pitch; }
};

/// Declares a kernel whose parameters are the members of a Product, and passes them to a function.
#define SYSTOLE_MATMUL_KERNEL(name, threads, blocks, ...)                                                     \
  extern "C" __global__ void __launch_bounds__(threads, blocks)                                               \
      name(const char* __restrict__ a, const char* __restrict__ b, char* __restrict__ c, int m, int n, int k, \
           size_t a_pitch, size_t b_pitch, size_t c_pitch, Output output, int steps, int group) {             \
    __VA_ARGS__(Product{a, b, c, m, n, k, a_pitch, b_pitch, c_pitch, output, steps, group});                  \
  }

struct Place {
  int row;
  int column;
};

/// Walks a grid of tiles in bands of `group` rows, down each column of a band in turn. Tiles that run together then
/// form a patch and not a strip, and so need less of a and b.
SYSTOLE_DEVICE Place tile_at(unsigned index, unsigned rows, unsigned columns, unsigned group) {
  const unsigned first = index / (group * columns) * group;
  const unsigned within = index - first * columns;
  const unsigned height = min(group, rows - first);
  return {static_cast<int>(first + within % height), static_cast<int>(within / height)};
}

/// The first element of this block's tile.
template <int Rows, int Columns>
SYSTOLE_DEVICE Place block_origin(const Product& p) {
  const Place tile = tile_at(blockIdx.x, ceil_div<unsigned>(p.m, Rows), ceil_div<unsigned>(p.n, Columns), p.group);
  return {tile.row * Rows, tile.column * Columns};
}

template <class T>
using Four = T __attribute__((ext_vector_type(4)));

/// Whether a kernel for T can round c to T itself.
template <class T>
inline constexpr bool kNarrows = sizeof(T) == 2;

}  // namespace systole::gpu::matmul
