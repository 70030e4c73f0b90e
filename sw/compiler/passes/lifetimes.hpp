#pragma once

#include <systole/compiler/plan/plan.hpp>

namespace systole::compiler {

/// Sets each buffer's first and last step.
void find_lifetimes(Plan& plan);

/// Sets each buffer's `is_control`.
void find_control_buffers(Plan& plan);

}  // namespace systole::compiler
