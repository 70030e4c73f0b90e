#pragma once

#include <systole/hal/kernels/vector_arguments.hpp>

#include "vector_stream.hpp"

namespace systole::hal {

enum class Pass : uint8_t { kOnly, kStatistics, kOutput };

/// Where a kernel loads its programs. The first block of a row starts its statistics, and later ones add to them.
enum RowSlot : uint8_t { kWholeRows, kFirstStatistics, kLaterStatistics, kRowOutput };

/// A tile of x on its way through VMEM.
struct RowBlock {
  Pass pass = Pass::kOnly;
  Extent band;
  Extent rows;  ///< Within the band.
  Extent cols;
  Address x = 0;
  Address gain = 0;
};

/// Streams x through VMEM, for a kernel whose results depend on statistics of their rows. Two passes go band by band:
/// all of a band's statistics, then all of its output.
class RowStream {
 public:
  /// The first fetch starts here, and hides whatever the kernel does before run().
  explicit RowStream(const RowArguments& plan) : plan_(plan) {
    start_band({});
    fetch();
  }

  VpuOperand tile(Address buffer, const RowBlock& block) const {
    return VpuOperand::dense(buffer, block.cols.size, plan_.type);
  }

  VpuOperand gain(const RowBlock& block) const { return {{block.gain, 0}, block.cols.size, plan_.type}; }

  /// One f32 for each of the block's rows, which lasts from the first pass to the second.
  VpuOperand statistic(unsigned which, const RowBlock& block) const {
    return VpuOperand::dense(statistics_[which] + block.rows.start * sizeof(float), 1, DataType::kF32);
  }

  /// Calls gather(block) in the pass for statistics, and otherwise produce(block, y). Each calls compute().
  template <class Gather, class Produce>
  void run(Gather gather, Produce produce) {
    while (next_.band.size > 0) {
      const RowBlock block = next_;
      stream_.begin();
      advance();
      fetch();
      if (block.pass == Pass::kStatistics) {
        gather(block);
      } else {
        const Address y = y_.next();
        produce(block, tile(y, block));
        stream_.store(home_of(plan_.y, block), y, block.rows.size, block.cols.size * size_);
      }
    }
    stream_.drain();
  }

  /// Runs the program for the block's place in the passes, on its rows.
  [[gnu::always_inline]] void compute(const RowBlock& block, VpuCommand command, Site site = Site::here()) {
    const RowSlot gathering = block.cols.start == 0 ? kFirstStatistics : kLaterStatistics;
    const RowSlot producing = block.pass == Pass::kOnly ? kWholeRows : kRowOutput;
    command.program = block.pass == Pass::kStatistics ? gathering : producing;
    command.rows = static_cast<uint32_t>(block.rows.size);
    stream_.compute(command, site);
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
    const uint64_t width = next_.cols.size * size_;
    next_.x = x_.next();
    stream_.fetch(next_.x, home_of(plan_.x, next_), next_.rows.size, width);
    if (plan_.gain != 0 && next_.pass != Pass::kStatistics && gain_start_ != next_.cols.start) {
      gain_start_ = next_.cols.start;
      next_.gain = gain_.next();
      stream_.fetch(next_.gain, {plan_.gain + gain_start_ * size_}, 1, width);
    }
  }

  const RowArguments& plan_;
  const uint64_t size_ = size_of(plan_.type);
  Allocator allocator_;
  VectorStream stream_{allocator_};
  TwoBuffers x_{allocator_, plan_.tile_bytes()};
  TwoBuffers y_{allocator_, plan_.tile_bytes()};
  TwoBuffers gain_{allocator_, plan_.gain_bytes()};
  const Address statistics_[RowArguments::kStatistics]{allocator_.vmem(plan_.statistic_bytes()),
                                                       allocator_.vmem(plan_.statistic_bytes())};
  uint64_t gain_start_ = ~uint64_t{0};
  RowBlock next_;
};

}  // namespace systole::hal
