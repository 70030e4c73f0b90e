#pragma once

#include <array>
#include <optional>
#include <systole/common/strided_range.hpp>
#include <systole/hal/queue_registers.hpp>
#include <vector>

namespace systole {

/// One agent's reading or writing of a range.
struct MemoryAccess {
  Direction direction;
  StridedRange range;
  std::uint64_t step;  ///< See Ordering. For a unit, the command's id.
  hal::Site site{};    ///< Of a command.
  Address pc = 0;      ///< Of a CPU's load or store.
};

/// All that one agent has done to one memory, in order of steps.
class AccessLog {
 public:
  void add(const MemoryAccess& access);

  /// The latest access, from step `first` on, that shares a byte with `access` while either writes.
  const MemoryAccess* conflict(const MemoryAccess& access, std::uint64_t first) const;

 private:
  /// Accesses in a row, with the span of addresses that holds them all: most can be passed over whole.
  struct Group {
    Address low;
    Address high;
    std::vector<MemoryAccess> accesses{};
  };

  static const MemoryAccess* search(const std::vector<Group>& groups, const StridedRange& range, std::uint64_t first);

  std::vector<Group> reads_;
  std::vector<Group> writes_;
};

}  // namespace systole
