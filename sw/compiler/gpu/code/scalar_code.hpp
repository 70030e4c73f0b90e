#pragma once

#include <span>
#include <systole/compiler/gpu/code/ptx_writer.hpp>
#include <systole/compiler/graph/scalar_op.hpp>

// Elements in registers, which hold them as scalar_op.hpp says.
namespace systole::compiler::cuda {

/// `from` is the last operand's type.
Register apply_op(PtxWriter& out, ScalarOp op, DataType from, DataType to, std::span<const Register> operands);

/// The first `count` elements in words that came from memory.
Registers unpack(PtxWriter& out, DataType type, const Registers& words, std::size_t count);

/// The reverse. It rounds floats and wraps integers.
Registers pack(PtxWriter& out, DataType type, std::span<const Register> elements);

}  // namespace systole::compiler::cuda
