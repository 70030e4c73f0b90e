#pragma once

#include <systole/compiler/tpu/emitter.hpp>

// Operands as the MXUs take them, and the sharing of products among those.
namespace systole::compiler::tpu {

/// A matrix in VMEM for each index of some batch axes.
struct Matrices {
  std::vector<Block> blocks{};
  bool transposed = false;  ///< They are stored as [columns, rows].
};

/// The axes of `shape` before `first` are the batch, those before `split` the rows, and the rest the columns.
struct MatrixAxes {
  std::size_t first = 0;
  std::size_t split = 0;
};

/// Fetches, widens and rearranges, as far as that is needed. Only a product's b `may_transpose`.
Matrices matrices_of(Emitter& emitter, const Place& place, const Shape& shape, MatrixAxes axes, DataType type,
                     bool may_transpose);

/// How a core's MXUs share some products of one size.
struct MxuSplit {
  ProductShape part;
  std::uint64_t commands = 0;
  double cycles = 0;
};

MxuSplit split_among_mxus(const TensorCoreConfig& core, const ProductShape& shape, DataType type, std::uint64_t count);

/// The MXUs that make one set of results. Each keeps its part from one stretch of k to the next.
class MxuTeam {
 public:
  MxuTeam(Emitter& emitter, const ProductShape& shape, DataType type, std::uint64_t count);

  /// c = a · b + addends, which may be empty.
  void multiply(const Matrices& a, const Matrices& b, std::span<const Block> c,
                std::span<const Block> addends = {}) const;

 private:
  Emitter& emitter_;
  MxuSplit split_;
  unsigned first_;
};

}  // namespace systole::compiler::tpu
