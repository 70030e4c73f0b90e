#pragma once

#include <systole/compiler/plan/plan.hpp>

namespace systole::compiler {

/// Sets each buffer's first and last step.
void find_lifetimes(Plan& plan);

/// Sets each buffer's `is_control`.
void find_control_buffers(Plan& plan);

/// The name of the first step that takes an address or a branch from a buffer that is not `is_control`.
std::optional<std::string> step_steered_by_floats(const Plan& plan);

}  // namespace systole::compiler
