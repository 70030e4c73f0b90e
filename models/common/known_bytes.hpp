#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <systole/common/strided_range.hpp>
#include <vector>

namespace systole {

/// The bytes of a transfer that have values although it carries no data, such as a page table's in a timing-only run.
struct RealBytes {
  struct Run {
    std::uint64_t offset;  ///< In the transfer, packed densely.
    std::vector<std::byte> bytes;
  };

  Address source = 0;     ///< Where the transfer was read, as its initiator sees it.
  std::vector<Run> runs;  ///< By offset.
};

/// Which of a memory's bytes hold real values in a timing-only run. At first none does.
class KnownBytes {
 public:
  /// Copies between the memory and a span, one way or the other.
  using Reader = std::function<void(Address, std::span<std::byte>)>;
  using Writer = std::function<void(Address, std::span<const std::byte>)>;

  /// What last made a byte unknown.
  struct Loss {
    StridedRange range;
    std::optional<Address> source;  ///< Of a copy; a unit's results have none.
  };

  KnownBytes();
  ~KnownBytes();

  bool knows(const StridedRange& range) const;
  void learn(const StridedRange& range);

  /// For a read with no data, of a range that starts `offset` bytes into its transfer: adds what is known of it.
  void collect(const StridedRange& range, std::uint64_t offset, RealBytes& into, const Reader& read) const;

  /// For such a write: the range becomes unknown, but for what `from` brings.
  void deposit(const StridedRange& range, std::uint64_t offset, const RealBytes* from, const Writer& write);

  /// Only recent losses are remembered.
  std::optional<Loss> last_loss(const StridedRange& range) const;

 private:
  struct Intervals;

  bool knows_any_within(const StridedRange& range) const;

  std::unique_ptr<Intervals> known_;
  std::vector<Loss> losses_;  ///< A ring.
  std::size_t next_loss_ = 0;
};

}  // namespace systole
