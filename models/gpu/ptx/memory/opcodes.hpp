#pragma once

#include <span>
#include <systole/ptx/decoder.hpp>

namespace systole::ptx {

/// Loads, stores, atomics, asynchronous copies, barriers and fences.
std::span<const Opcode> memory_opcodes();

}  // namespace systole::ptx
