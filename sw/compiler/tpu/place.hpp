#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <systole/compiler/graph/access.hpp>
#include <systole/hal/kernels/tiling.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/host/tensor.hpp>
#include <vector>

// Strided data at known addresses, and the ways to cut it up.
namespace systole::compiler::tpu {

using Steps = std::vector<std::int64_t>;

constexpr std::int64_t as_signed(std::uint64_t value) { return static_cast<std::int64_t>(value); }
constexpr std::uint64_t as_unsigned(std::int64_t value) { return static_cast<std::uint64_t>(value); }

/// The buffer or tile that some data lies in.
struct Home {
  Address base = 0;
  std::uint64_t size = 0;
  std::uint64_t grain = 0;  ///< Accesses are ordered as if they touched whole grains. 0 if nothing ever writes it.

  /// Writes with the same number do not wait for one another: they touch different bytes, or are one unit's.
  std::uint32_t writer = 0;

  std::shared_ptr<const void> lease{};  ///< A tile keeps its room while any place refers to it.
};

/// An i32 in VMEM, which the firmware reads when it issues a command, and adds to an address.
struct Shift {
  Address cell = 0;
  Home home{};
  std::int64_t scale = 0;  ///< Bytes.
};

/// An element for each index of some shape.
struct Place {
  Address address = 0;
  DataType type = DataType::kU8;
  Steps steps{};  ///< Bytes.
  Home home{};
  std::optional<Shift> shift{};

  static Place dense(const Home& home, DataType type, const Shape& shape);

  bool in_vmem() const { return address >= hal::map::kVmem && address < hal::map::kHbm; }
  std::int64_t element() const { return as_signed(hal::size_of(type)); }

  /// From this index on. It may name only the first axes.
  Place at(const Shape& start) const;

  /// With only these axes, in this order.
  Place along(const Axes& axes) const;

  /// The reverse: its axes become these, of `rank` in all, and it does not vary along the others.
  Place spread(const Axes& axes, std::size_t rank) const;

  /// Takes an axis of this size from its other end.
  void flip(std::size_t axis, std::uint64_t size);

  /// The shape, with 1 along the axes where the place stands still.
  Shape extent(Shape shape) const;

  /// Whether it moves along any axis from `first` up to `end`.
  bool varies(const Shape& shape, std::size_t first, std::size_t end) const;

  /// The axes along which it moves, the longest step first.
  Axes order(const Shape& shape) const;

  /// The lowest address, and one past the highest, without the shift.
  std::pair<Address, Address> bounds(const Shape& shape) const;
};

/// A row-major matrix, as the MXUs and the VPU take one.
struct Block {
  Place first{};  ///< Its steps mean nothing.
  std::uint64_t rows = 1;
  std::uint64_t cols = 1;
  std::uint64_t stride = 0;

  Block part(std::uint64_t row, std::uint64_t col, std::uint64_t its_rows, std::uint64_t its_cols) const;
};

/// The matrix whose rows are the axes before `split`, if the place is one.
std::optional<Block> matrix_of(const Place& place, const Shape& shape, std::size_t split);

/// The same, if it is in VMEM and units can use it there.
std::optional<Block> block_of(const Place& place, const Shape& shape, std::size_t split);

/// One for each index of the axes before `first`.
std::optional<std::vector<Block>> blocks_of(const Place& place, const Shape& shape, std::size_t first,
                                            std::size_t split);

struct Box {
  Shape start{};
  Shape size{};
};

/// The size of boxes of at most `most` elements: inner axes whole, then one in nearly equal parts, which are whole
/// granules of elements if they can be.
Shape box_size(const Shape& shape, std::uint64_t most, std::uint64_t granule = 1);

/// Throws InputError for more commands than a graph may have.
void limit_commands(std::uint64_t commands);

/// Boxes of that size, in row-major order. Those at the edges are cut short.
std::vector<Box> boxes_of(const Shape& shape, const Shape& size);

/// One core's part in a step.
struct Share {
  unsigned index = 0;
  unsigned count = 1;

  /// Its run of so many pieces of work.
  hal::Extent of(std::uint64_t pieces) const { return hal::block_of(pieces, ceil_div(pieces, count), index); }
};

/// As coalesce() does for strides.
void merge_axes(Shape& shape, std::span<std::size_t> groups, std::span<Place* const> places);

}  // namespace systole::compiler::tpu
