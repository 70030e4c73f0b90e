#pragma once

#include <systole/compiler/plan/plan.hpp>
#include <systole/host/compiled_steps.hpp>
#include <systole/mxu/mxu_config.hpp>

namespace systole::compiler::tpu {

/// Gives the job its flops, their type and notes on that, and lists its steps. Throws InputError for a product of a
/// type that the MXUs lack.
CompiledSteps list_steps(const Plan& plan, const MxuConfig& mxu, unsigned chips, Job& job);

/// Like `step "mlp" (line 12)`.
std::string title_of(const Step& step);

}  // namespace systole::compiler::tpu
