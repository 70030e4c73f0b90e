#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <systole/ptx/types.hpp>

// Every fragment is a grid of tiles of 8 rows. A tile of A or B is one register: its four lanes from 4g on hold row g
// of A, or column g of B, with k rising through them. So its bytes are those of wgmma's 8 x 16-byte core matrix. A tile
// of sums is 8 x 8: lane 4g + t holds columns 2t and 2t + 1 of row g, in two registers, or in one for f16.
namespace systole::ptx::matrix {

inline constexpr std::size_t kTileRows = 8;
inline constexpr std::size_t kRowBytes = 16;
inline constexpr std::size_t kTileBytes = kTileRows * kRowBytes;

struct alignas(64) Tile {
  std::array<std::byte, kTileBytes> bytes;
};

/// What a product does besides multiplying and adding to nearest.
enum class Manner : std::uint8_t { kPlain, kSaturate, kAnd, kXor, kTowardZero, kDown, kUp };

/// D = A B + C. Sizes count tiles.
struct Form {
  Type a;
  Type b;
  Type c;
  Type d;
  std::uint8_t rows;
  std::uint8_t columns;
  std::uint8_t depth;
  Manner manner;

  std::size_t a_registers() const { return std::size_t{rows} * depth; }
  std::size_t b_registers() const { return std::size_t{columns} * depth; }
  std::size_t sum_registers(Type type) const { return std::size_t{rows} * columns * (type == Type::kF16 ? 1 : 2); }
};

/// How many elements along k a tile holds.
inline unsigned tile_depth(Type type) { return type == Type::kF64 ? 4 : 128 / bits_of(type); }

/// Each list is in mma's order, down the columns of its matrix. A register of D may be the same register of C, and
/// overlaps nothing else. All are aligned like a Tile.
struct TileLists {
  const std::byte* const* a = nullptr;
  const std::byte* const* b = nullptr;
  const std::byte* const* c = nullptr;  ///< Null for zeros.
  std::byte* const* d = nullptr;
  bool b_transposed = false;  ///< A row of a tile of B has one k. Only for 16-bit types.
  bool negates = false;       ///< D = C - A B.
};

/// Floats start from C and fuse in the products in the order of k, as f32 or f64. The bits are the same on every host.
void multiply(const Form& form, const TileLists& lists);

/// The part of multiply() for all types but b1 and f64.
void multiply_as_floats(const Form& form, const TileLists& lists);

/// Of 8 x 8 16-bit elements.
Tile transposed(const std::byte* tile);

/// Writes out a sparse A of 2 x `depth` tiles with its zeros, as 2 x 2`depth` tiles. `metadata` has a word for each
/// lane.
void spread_sparse(Type type, std::size_t depth, const std::byte* const* packed, const std::uint32_t* metadata,
                   unsigned selector, Tile* dense);

/// Rounds to nearest even. A NaN becomes the GPU's.
std::uint16_t to_half(float value);
float from_half(std::uint32_t bits);

inline constexpr std::uint32_t kSumNan = 0x7fff'ffff;

}  // namespace systole::ptx::matrix
