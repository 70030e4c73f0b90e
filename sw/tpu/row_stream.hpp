#pragma once

#include <systole/hal/core.hpp>
#include <systole/hal/kernels/vector_arguments.hpp>

namespace systole::hal {

enum class Pass : uint8_t { kOnly, kStatistics, kOutput };

/// A tile of x on its way through VMEM.
struct RowBlock {
  Pass pass = Pass::kOnly;
  Extent band;
  Extent rows;  ///< Within the band.
  Extent cols;
  Tile x{};
  Tile gain{};
};

/// Streams x through VMEM, for a kernel whose results depend on statistics of their rows. Two passes go band by band:
/// all of a band's statistics, then all of its output. Unlike two pipelines, they leave no gap between them.
class RowStream {
 public:
  /// The first fetch starts here, and hides whatever the kernel does before run().
  RowStream(Core& core, const RowArguments& plan)
      : core_(core),
        plan_(plan),
        x_(core, plan.tile_rows, plan.tile_cols, plan.type),
        y_(core, plan.tile_rows, plan.tile_cols, plan.type),
        gain_(core, 1, plan.gain_cols(), plan.type),
        statistics_{{core, plan.band_rows, 1, DataType::kF32}, {core, plan.band_rows, 1, DataType::kF32}} {
    start_band({});
    fetch();
  }

  /// One f32 for each of the block's rows, which lasts from the first pass to the second.
  Tile statistic(unsigned which, const RowBlock& block) {
    return statistics_[which].tile().part(block.rows.start, 0, block.rows.size, 1);
  }

  /// Calls gather(block) in the pass for statistics, and otherwise produce(block, y).
  template <class Gather, class Produce>
  void run(Gather gather, Produce produce) {
    while (next_.band.size > 0) {
      const RowBlock block = next_;
      advance();
      fetch();
      if (block.pass == Pass::kStatistics) {
        gather(block);
      } else {
        const Tile y = y_.next().like(block.x);
        produce(block, y);
        core_.store(home_of(plan_.y, block), y);
      }
    }
  }

 private:
  static Extent following(Extent extent, uint64_t length, uint64_t block) {
    const uint64_t start = extent.start + extent.size;
    return {start, smaller(block, length - start)};
  }

  Matrix home_of(Address matrix, const RowBlock& block) const {
    return Matrix{matrix, plan_.cols * size_}.from(block.band.start + block.rows.start, block.cols.start * size_);
  }

  /// Past the last one, the band is empty.
  void start_band(Extent previous) {
    next_.band = following(previous, plan_.rows, plan_.band_rows);
    start_pass(plan_.two_pass ? Pass::kStatistics : Pass::kOnly);
  }

  void start_pass(Pass pass) {
    next_.pass = pass;
    next_.rows = following({}, next_.band.size, plan_.tile_rows);
    next_.cols = following({}, plan_.cols, plan_.tile_cols);
  }

  /// Rows change fastest, so that one block of the gain serves a whole band.
  void advance() {
    next_.rows = following(next_.rows, next_.band.size, plan_.tile_rows);
    if (next_.rows.size > 0) {
      return;
    }
    next_.rows = following({}, next_.band.size, plan_.tile_rows);
    next_.cols = following(next_.cols, plan_.cols, plan_.tile_cols);
    if (next_.cols.size > 0) {
      return;
    }
    if (next_.pass == Pass::kStatistics) {
      start_pass(Pass::kOutput);
    } else {
      start_band(next_.band);
    }
  }

  void fetch() {
    if (next_.band.size == 0) {
      return;
    }
    next_.x = x_.next().part(0, 0, next_.rows.size, next_.cols.size);
    core_.fetch(next_.x, home_of(plan_.x, next_));
    if (plan_.gain != 0 && next_.pass != Pass::kStatistics && gain_start_ != next_.cols.start) {
      gain_start_ = next_.cols.start;
      next_.gain = gain_.next().part(0, 0, 1, next_.cols.size);
      core_.fetch(next_.gain, {plan_.gain + gain_start_ * size_, plan_.cols * size_});
    }
  }

  Core& core_;
  const RowArguments& plan_;
  const uint64_t size_ = size_of(plan_.type);
  Scratch<2> x_;
  Scratch<2> y_;
  Scratch<2> gain_;
  Scratch<> statistics_[RowArguments::kStatistics];
  uint64_t gain_start_ = ~uint64_t{0};
  RowBlock next_;
};

}  // namespace systole::hal
