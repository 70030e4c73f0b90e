#pragma once

#include <systole/compiler/gpu/code/shared_tile.hpp>

namespace systole::compiler::cuda {

enum class MathUnit : std::uint8_t { kLanes, kMma, kWgmma };

/// Like "wgmma".
std::string_view unit_name(MathUnit unit);

/// The type in which tiles hold operands. f16 has every value of both 8-bit floats.
DataType tile_type(DataType type);

/// A warp's side of a product: rows of a, or columns of b.
struct TileOperand {
  SharedTile tile;
  bool k_along_lines = true;
  Index first{};
};

/// A warp's patch of a product, in registers. All units lay it out as mma does: of each 16 by 8 a thread has two
/// neighbours in each of two rows. For wgmma the patch has 16 rows, and four warps in a row have those of one product.
class WarpSums {
 public:
  /// They start as zeros. `type` is that of the tiles. Both sides are multiples of 16.
  WarpSums(KernelWriter& out, MathUnit unit, DataType type, std::uint64_t rows, std::uint64_t columns);

  const Registers& all() const { return sums_; }

  /// Which of the thread's rows a sum is in, and where that row or the sum's column lies in the patch.
  std::size_t own_row(std::size_t sum) const { return sum / (4 * across_) * 2 + sum / 2 % 2; }
  Index row(std::size_t own_row) const { return lane_row_ + 8 * own_row; }
  Index column(std::size_t sum) const { return lane_column_ + (sum / 4 % across_ * 8 + sum % 2); }

  /// `depth` is a multiple of 16, and of 32 bytes. `meanwhile` is written once the unit has work.
  void add_product(
      const TileOperand& a, const TileOperand& b, std::uint64_t depth, const std::function<void()>& meanwhile = [] {});

  /// On tensor cores, with the 16-bit pairs of another patch of 16 rows as a.
  void add_product(const Registers& a, const TileOperand& b);

  /// Until no more products than these are still running.
  void wait(unsigned running);

 private:
  enum class Side : std::uint8_t { kA, kB };

  void add_on_lanes(const TileOperand& a, const TileOperand& b, const Index& k);
  Registers fragment(const TileOperand& operand, Side side, std::uint64_t first, std::uint64_t k);
  void add_on_mma(const std::vector<Registers>& a, const TileOperand& b, std::uint64_t k);
  Register descriptor(const TileOperand& operand, std::uint64_t k);
  void add_on_wgmma(const std::string& a, const std::string& a_major, const TileOperand& b, std::uint64_t k);

  KernelWriter& out_;
  MathUnit unit_;
  DataType type_;
  std::uint64_t down_;    ///< Pieces of 16 rows.
  std::uint64_t across_;  ///< Pieces of 8 columns.
  Index lane_;
  Index lane_row_;
  Index lane_column_;
  Registers sums_;
};

}  // namespace systole::compiler::cuda
