#pragma once

#include <span>
#include <systole/ptx/decoder.hpp>

namespace systole::ptx {

/// Every instruction from registers to registers, but mov, cvta and the matrix ones. See docs/ptx-arithmetic.md.
std::span<const Opcode> arithmetic_opcodes();

}  // namespace systole::ptx
