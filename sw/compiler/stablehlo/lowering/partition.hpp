#pragma once

#include <string_view>
#include <systole/compiler/stablehlo/lowering/arrays.hpp>

namespace systole::compiler::stablehlo {

/// How a tensor is cut into equal blocks, of which each chip has one.
struct Partition {
  Shape counts{};  ///< Of blocks, along each axis.

  /// Each lists a rank for every block, row-major.
  std::vector<std::vector<std::uint32_t>> groups{};

  /// Throws InputError if the whole cannot be cut so.
  Shape block_of(const Shape& whole) const;
  Blocks blocks_of(const Shape& whole) const;

  bool operator==(const Partition&) const = default;
};

/// Null if every chip has the whole.
using Partitioning = std::shared_ptr<const Partition>;

/// Those of a sdy.manual_computation's "in_shardings" or "out_shardings".
std::vector<Partitioning> manual_partitions(const Module& module, const Operation& operation, std::string_view key,
                                            unsigned chips);

/// From an operation's mhlo.sharding, like "{devices=[4,1]<=[4]}".
Partitioning annotated_partition(const Operation& operation, unsigned chips);

/// By an all-gather, unless it is whole.
Array made_whole(Builder& builder, const Array& x);
Array partitioned(Builder& builder, const Array& x, const Partitioning& partition);

/// Its shape over all chips.
Shape whole_shape(const Builder& builder, const Array& x);

}  // namespace systole::compiler::stablehlo
