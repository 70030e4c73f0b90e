#pragma once

#include <cstddef>
#include <systole/mxu/array.hpp>

namespace systole {

/// A fold as the grid sees it.
struct FoldShape {
  std::size_t rows;
  std::size_t cols;
  std::size_t steps;
};

constexpr FoldShape shape_of(const Fold& fold, Dataflow dataflow) {
  switch (dataflow) {
    case Dataflow::kOutputStationary:
      return {fold.m, fold.n, fold.k};
    case Dataflow::kInputStationary:
      return {fold.k, fold.m, fold.n};
    default:
      return {fold.k, fold.n, fold.m};
  }
}

/// The cycles for which a fold streams. Throws InputError for a rate that no array has.
Cycles stream_cycles(const Fold& fold, Dataflow dataflow);

/// Throws InputError unless the fold is well formed, fits the array and has been accepted.
void check_start(const Fold& fold, const ArrayConfig& config, bool accepted);

}  // namespace systole
