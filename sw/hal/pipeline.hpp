#pragma once

#include <systole/hal/array.hpp>
#include <systole/hal/core.hpp>

// Double buffering from a grid, block shapes and index maps, in the manner of Pallas's BlockSpec.
namespace systole::hal {

inline constexpr unsigned kGridAxes = 4;

/// The steps of a pipeline. The last axis changes fastest.
struct Grid {
  uint64_t size[kGridAxes]{1, 1, 1, 1};

  /// The steps along this many leading axes are independent, and the chip's cores share them. With 0, core 0 does all.
  unsigned parallel = 0;

  constexpr explicit Grid(uint64_t a, uint64_t b = 1, uint64_t c = 1, uint64_t d = 1) : size{a, b, c, d} {}

  constexpr Grid shared(unsigned axes) const {
    Grid grid = *this;
    grid.parallel = axes;
    return grid;
  }
};

/// A place in a grid.
class Step {
 public:
  Step(const Grid& grid, uint64_t number) : grid_(&grid) {
    for (unsigned axis = kGridAxes; axis-- > 0; number /= grid.size[axis]) {
      index_[axis] = number % grid.size[axis];
    }
  }

  uint64_t operator[](unsigned axis) const { return index_[axis]; }
  bool first(unsigned axis) const { return index_[axis] == 0; }
  bool last(unsigned axis) const { return index_[axis] + 1 == grid_->size[axis]; }

  void advance() {
    for (unsigned axis = kGridAxes; axis-- > 0;) {
      if (++index_[axis] < grid_->size[axis]) {
        return;
      }
      index_[axis] = 0;
    }
  }

 private:
  const Grid* grid_;
  uint64_t index_[kGridAxes];
};

struct BlockShape {
  uint64_t rows;
  uint64_t cols;
};

/// Counted in blocks, but for the plane.
struct BlockIndex {
  uint64_t row = 0;
  uint64_t col = 0;
  uint64_t plane = 0;

  constexpr bool operator==(const BlockIndex&) const = default;
};

/// An array cut into blocks, and the two buffers through which they pass.
class Blocks {
 public:
  Blocks(Core& core, const Array& array, BlockShape shape, Site site)
      : core_(core),
        array_(array),
        shape_{smaller(shape.rows, array.rows), smaller(shape.cols, array.cols)},
        site_(site),
        buffers_(core, shape_.rows, shape_.cols, array.type, site) {
    if (shape.rows == 0 || shape.cols == 0) {
      fail({"a block needs at least one row and one column", site});
    }
  }

 protected:
  /// Takes the next buffer for a block, and returns where that block is in the array.
  Matrix move_to(const BlockIndex& index) {
    const uint64_t row = index.row * shape_.rows;
    const uint64_t col = index.col * shape_.cols;
    if ((index.row | index.col) >> 32U != 0 || row >= array_.rows || col >= array_.cols ||
        index.plane >= array_.planes) {
      fail({"the index map gives block (%d, %d) of plane %d, but the array has %u by %u blocks in %u planes", site_},
           static_cast<int64_t>(index.row), static_cast<int64_t>(index.col), static_cast<int64_t>(index.plane),
           blocks_in(array_.rows, shape_.rows), blocks_in(array_.cols, shape_.cols), array_.planes);
    }
    index_ = index;
    newest_ = buffers_.next().part(0, 0, array_.rows - row, array_.cols - col);
    return array_.plane(index.plane).from(row, col * size_of(array_.type));
  }

  bool holds(const BlockIndex& index) const { return newest_.buffer != nullptr && index == index_; }

  Core& core_;
  Array array_;
  BlockShape shape_;
  Site site_;
  Scratch<2> buffers_;
  BlockIndex index_;
  Tile newest_;
};

/// Blocks that are fetched a step ahead, unless the step before had the same one. `Map` takes a Step to a BlockIndex.
template <class Map>
class Input : Blocks {
 public:
  Input(Core& core, const Array& array, BlockShape shape, Map map, Site site = Site::here())
      : Blocks(core, array, shape, site), map_(map) {}

  void prefetch(const Step& step, unsigned engine) {
    if (const BlockIndex index = map_(step); !holds(index)) {
      const Matrix from = move_to(index);
      core_.fetch(newest_, from, engine, site_);
    }
  }

  void enter(const Step& /*step*/) { current_ = newest_; }
  const Tile& tile() const { return current_; }

  void leave(const Step* next) {
    if (next == nullptr) {
      newest_ = {};
    }
  }

 private:
  Map map_;
  Tile current_;
};

/// Blocks that are written back when the next step has another. One starts with arbitrary contents at each visit.
template <class Map>
class Output : Blocks {
 public:
  Output(Core& core, const Array& array, BlockShape shape, Map map, Site site = Site::here())
      : Blocks(core, array, shape, site), map_(map) {}

  void prefetch(const Step& /*step*/, unsigned /*engine*/) {}

  void enter(const Step& step) {
    if (newest_.buffer == nullptr) {
      home_ = move_to(map_(step));
    }
  }

  const Tile& tile() const { return newest_; }

  void leave(const Step* next) {
    if (next == nullptr || !holds(map_(*next))) {
      core_.store(home_, newest_, site_);
      newest_ = {};
    }
  }

 private:
  Map map_;
  Matrix home_;
};

/// Calls body(step, tiles...) for this core's steps, with a tile for each Input and Output, cut short at the array's
/// edges. It returns when this core's outputs are in device memory.
template <class Body, class... Operands>
void pipeline(Core& core, const Grid& grid, Body body, Operands&... operands) {
  uint64_t shares = 1;
  uint64_t steps_in_share = 1;
  for (unsigned axis = 0; axis < kGridAxes; ++axis) {
    (axis < grid.parallel ? shares : steps_in_share) *= grid.size[axis];
  }
  const uint64_t cores = read_control(control::kCoreCount);
  const Extent own = block_of(shares, blocks_in(shares, cores), read_control(control::kCoreIndex));
  uint64_t left = own.size * steps_in_share;
  if (left == 0) {
    return;
  }
  // Write-backs wait for the body's commands, so they keep the last engine to themselves if there is another.
  const unsigned fetchers = core.engines() > 1 ? core.engines() - 1 : 1;
  const auto prefetch = [&](const Step& step) {
    [[maybe_unused]] unsigned position = 0;
    (operands.prefetch(step, position++ % fetchers), ...);
  };
  Step next(grid, own.start * steps_in_share);
  prefetch(next);
  while (left-- > 0) {
    const Step step = next;
    next.advance();
    (operands.enter(step), ...);
    if (left > 0) {
      prefetch(next);
    }
    body(step, operands.tile()...);
    (operands.leave(left > 0 ? &next : nullptr), ...);
  }
  core.drain();
}

}  // namespace systole::hal
