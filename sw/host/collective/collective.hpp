#pragma once

#include <cstdint>
#include <string_view>
#include <systole/common/units.hpp>
#include <systole/hal/kernels/collective_arguments.hpp>
#include <systole/numerics/data_type.hpp>
#include <utility>
#include <vector>

namespace systole {

using hal::CollectiveKind;

/// On bool, a sum and a maximum are an or, and a product and a minimum an and. Integers wrap.
enum class Reduction : std::uint8_t { kSum, kMax, kMin, kProduct, kAnd, kOr };

/// Like "all-reduce", and "sum".
std::string_view name_of(CollectiveKind kind);
std::string_view name_of(Reduction reduction);

/// One collective among the ranks of a slice, of any family. Each rank's input and output are dense, and they do not
/// overlap, but that an all-reduce's may be the same.
struct Collective {
  using Group = std::vector<std::uint32_t>;

  CollectiveKind kind = CollectiveKind::kAllReduce;
  Reduction reduction = Reduction::kSum;
  DataType type = DataType::kBf16;

  /// Of one rank's output in an all-gather, and otherwise of its input. Where that is cut into a piece for each member,
  /// the pieces must be equal, unless there is a `first_piece`.
  std::uint64_t elements = 0;

  /// As StableHLO's replica_groups: each runs the collective by itself, with its pieces in the order of its ranks. They
  /// have one size, and hold every rank once. Without any, all ranks form one.
  std::vector<Group> groups{};

  std::vector<std::pair<std::uint32_t, std::uint32_t>> pairs{};  ///< Of a permute: a source and its target.

  /// Of a skewed all-to-all: the elements that a group's first member gets from each. The others share the rest of the
  /// input equally. Every member's output holds what it got without gaps.
  std::uint64_t first_piece = 0;

  /// Throws InputError if it makes no sense on so many ranks.
  void validate(unsigned ranks) const;

  std::vector<Group> groups_among(unsigned ranks) const;
  std::uint64_t group_size(unsigned ranks) const { return groups.empty() ? ranks : groups[0].size(); }

  /// The elements of a member's piece, and where that starts in a buffer of all the pieces.
  hal::Extent piece(unsigned ranks, std::uint64_t member) const;

  std::uint64_t output_elements(unsigned ranks) const;  ///< Of the rank that gets most.
};

}  // namespace systole
