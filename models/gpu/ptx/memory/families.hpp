#pragma once

#include <span>
#include <systole/ptx/decoder.hpp>

namespace systole::ptx::memory {

std::span<const Opcode> load_and_store_opcodes();
std::span<const Opcode> atomic_opcodes();
std::span<const Opcode> hint_opcodes();
std::span<const Opcode> copy_opcodes();
std::span<const Opcode> mbarrier_opcodes();
std::span<const Opcode> synchronisation_opcodes();
std::span<const Opcode> multimem_opcodes();

}  // namespace systole::ptx::memory
