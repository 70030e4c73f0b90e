#pragma once

#include <span>
#include <systole/ptx/decoder.hpp>

namespace systole::ptx {

/// The tensor cores' instructions, those that move their fragments, and those that use a tensor map.
std::span<const Opcode> matrix_opcodes();

}  // namespace systole::ptx
