#pragma once

#include <functional>
#include <optional>
#include <systole/common/units.hpp>

namespace systole {

/// One line of a memory trace.
struct DramRequest {
  static constexpr Bytes kSize = 64_B;

  Address address;  ///< A multiple of the size.
  Direction direction;
  Cycles cycle;  ///< When it is ready.
};

/// Gives the next request, or nothing after the last.
using DramRequestSource = std::function<std::optional<DramRequest>()>;

}  // namespace systole
