// Come before a product whose operand its kernel cannot read as it lies. They copy it into rows that are 16-byte
// aligned and padded with zeros, and on the way they widen 8-bit floats to f16, or transpose.
#include "matmul/product.cuh"

namespace systole::gpu::matmul {

using Chunk = unsigned __attribute__((ext_vector_type(4)));

template <class T>
SYSTOLE_DEVICE T same(T bits) {
  return bits;
}

SYSTOLE_DEVICE uint16_t from_e5m2(uint8_t bits) { return static_cast<uint16_t>(bits << 8); }

/// As f16 with the same exponent field, the value is 256 times too small.
SYSTOLE_DEVICE uint16_t from_e4m3(uint8_t bits) {
  const auto small = bit_cast<f16>(static_cast<uint16_t>((bits & 0x80) << 8 | (bits & 0x7F) << 7));
  return static_cast<uint16_t>(choose((bits & 0x7F) == 0x7F, 0x7E00, bit_cast<uint16_t>(f16(small * f16(256)))));
}

/// Each thread writes 16 bytes.
template <class From, class To, To (*Convert)(From)>
SYSTOLE_DEVICE void pad(const From* from, Chunk* to, unsigned rows, unsigned columns) {
  constexpr unsigned kPerChunk = 16 / sizeof(To);
  const unsigned chunks_in_row = ceil_div(columns, kPerChunk);
  const unsigned blocks_in_row = ceil_div(chunks_in_row, blockDim.x);
  const unsigned row = blockIdx.x / blocks_in_row * blockDim.y + threadIdx.y;
  const unsigned chunk = blockIdx.x % blocks_in_row * blockDim.x + threadIdx.x;
  if (row >= rows || chunk >= chunks_in_row) {
    return;
  }
  const unsigned column = chunk * kPerChunk;
  const From* source = from + size_t{row} * columns + column;
  From elements[kPerChunk];
#pragma unroll
  for (unsigned i = 0; i < kPerChunk; ++i) {
    elements[i] = i < columns - column ? source[i] : 0;
  }
  Chunk words = {};
#pragma unroll
  for (unsigned i = 0; i < kPerChunk; ++i) {
    words[i * sizeof(To) / 4] |= unsigned{Convert(elements[i])} << i * sizeof(To) % 4 * 8;
  }
  to[size_t{row} * chunks_in_row + chunk] = words;
}

/// Tensor cores transpose only 16-bit elements themselves.
template <class T>
SYSTOLE_DEVICE void transpose(const T* from, Chunk* to, unsigned rows, unsigned columns) {
  constexpr unsigned kSide = kTransposeSide;
  constexpr unsigned kPerWord = 4 / sizeof(T);
  constexpr unsigned kPerChunk = 4 * kPerWord;
  __shared__ unsigned tile[kSide][kSide / kPerWord + 1];
  const unsigned first_row = blockIdx.x / ceil_div(columns, kSide) * kSide;
  const unsigned first_column = blockIdx.x % ceil_div(columns, kSide) * kSide;
  const unsigned x = threadIdx.x % kSide;
#pragma unroll
  for (unsigned i = 0; i < kSide; i += kHelperThreads / kSide) {
    const unsigned y = i + threadIdx.x / kSide;
    const bool inside = first_row + y < rows && first_column + x < columns;
    reinterpret_cast<T*>(tile[x])[y] = inside ? from[size_t{first_row + y} * columns + first_column + x] : 0;
  }
  __syncthreads();
  const unsigned chunks_in_row = ceil_div(rows, kPerChunk);
  for (unsigned i = threadIdx.x; i < kSide * kSide / kPerChunk; i += kHelperThreads) {
    const unsigned row = i / (kSide / kPerChunk);
    const unsigned chunk = i % (kSide / kPerChunk);
    const unsigned* words = &tile[row][4 * chunk];
    if (first_column + row < columns && first_row / kPerChunk + chunk < chunks_in_row) {
      to[size_t{first_column + row} * chunks_in_row + first_row / kPerChunk + chunk] =
          Chunk{words[0], words[1], words[2], words[3]};
    }
  }
}

#define SYSTOLE_PREPARE(name, From, ...)                                                             \
  extern "C" __global__ void __launch_bounds__(kHelperThreads, 6)                                    \
      name(const From* __restrict__ from, Chunk* __restrict__ to, unsigned rows, unsigned columns) { \
    __VA_ARGS__(from, to, rows, columns);                                                            \
  }
SYSTOLE_PREPARE(pad_8, uint8_t, pad<uint8_t, uint8_t, same>)
SYSTOLE_PREPARE(pad_16, uint16_t, pad<uint16_t, uint16_t, same>)
SYSTOLE_PREPARE(pad_32, uint32_t, pad<uint32_t, uint32_t, same>)
SYSTOLE_PREPARE(widen_f8e4m3, uint8_t, pad<uint8_t, uint16_t, from_e4m3>)
SYSTOLE_PREPARE(widen_f8e5m2, uint8_t, pad<uint8_t, uint16_t, from_e5m2>)
SYSTOLE_PREPARE(transpose_8, uint8_t, transpose)
SYSTOLE_PREPARE(transpose_32, uint32_t, transpose)

}  // namespace systole::gpu::matmul
