#pragma once

#include <systole/compiler/gpu/code/ptx_writer.hpp>
#include <systole/compiler/graph/scalar_op.hpp>

namespace systole::compiler::cuda {

/// Writes kRem, or any operation from kCbrt on, of f32s. Each is within a few ulps over its whole range. None branches,
/// since a timing-only run has no values to branch on.
Register float_function(PtxWriter& out, ScalarOp op, const Register& x, const Register& y);

}  // namespace systole::compiler::cuda
