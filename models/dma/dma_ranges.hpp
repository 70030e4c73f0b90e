#pragma once

#include <optional>
#include <string>
#include <systole/common/strided_range.hpp>
#include <systole/hal/dma_registers.hpp>

namespace systole {

/// The two ends of a copy.
struct DmaRanges {
  explicit DmaRanges(const hal::DmaCommand& copy);

  /// Why it makes no sense, if it does not. Ends in the `same_memory` may not overlap.
  std::optional<std::string> problem(bool same_memory) const;

  StridedRange source;
  StridedRange destination;
};

}  // namespace systole
