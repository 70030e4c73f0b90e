#pragma once

#include <optional>
#include <systole/compiler/plan/plan.hpp>
#include <vector>

namespace systole::compiler::tpu {

/// The temporaries that stay in VMEM from the step that makes them to the last that reads them.
struct Residents {
  std::vector<std::optional<std::uint64_t>> offsets{};  ///< By buffer.
  std::uint64_t size = 0;
};

/// Takes them as they come, while they fit. None is touched by a step that is `barred`.
Residents choose_residents(const Plan& plan, const std::vector<bool>& barred, std::uint64_t capacity);

}  // namespace systole::compiler::tpu
