#pragma once

#include <optional>
#include <string>
#include <systole/common/command.hpp>
#include <systole/hal/mxu_registers.hpp>
#include <systole/mxu/mxu_config.hpp>

namespace systole {

/// Fills in the ranges of an MXU command (reads a, b and perhaps the addend; writes c), or says what is wrong with it.
std::optional<std::string> decode_product(Command& command);

/// The sizes of a block product.
struct ProductShape {
  std::uint64_t m = 0;
  std::uint64_t n = 0;
  std::uint64_t k = 0;
};

/// The most of a product that one fold takes.
ProductShape fold_shape(const MxuConfig& config, const ProductShape& product);

/// The steps that a fold of this shape streams, before any rate divides them.
std::uint64_t streamed_steps(Dataflow dataflow, const ProductShape& fold);

/// Cuts one command into folds. A strip is a block of c, summed in the accumulator: its folds go through k, and through
/// the passes within each part of k, before the next strip begins.
class FoldWalk {
 public:
  struct Step {
    Fold fold;  ///< Without data.
    StridedRange a;
    StridedRange b;
    bool opens_strip;
    bool closes_strip;
  };

  struct Strip {
    StridedRange c;
    std::optional<StridedRange> addend;
    Bytes sums;
    bool ends_command;
  };

  FoldWalk(const MxuConfig& config, const hal::MxuCommand& command);

  bool done() const { return at_.m >= command_.m; }
  Step step() const;
  Strip strip() const;
  void advance();

 private:
  ProductShape size() const;

  hal::MxuCommand command_;
  ProductShape block_;
  unsigned rate_;
  ProductShape at_;
  unsigned pass_ = 0;
};

}  // namespace systole
