#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <systole/numerics/aligned_vector.hpp>
#include <systole/ptx/instruction.hpp>

namespace systole::ptx::passes {

/// Adds a value for each lane to the pool, and says where.
std::uint32_t append_constant(AlignedVector<std::byte>& pool, Width width, std::uint64_t bits);

/// What a Compute with one output gives for these inputs. Nothing if that depends on the lane, or it faults.
std::optional<std::uint64_t> evaluate(const Instruction& instruction, std::span<const std::uint64_t> inputs);

/// Keeps the output, the guard and the line.
void turn_into_move(Instruction& instruction, Operand source);

inline bool is_move(const Instruction& instruction) {
  return instruction.idiom == Idiom::kMove && instruction.inputs[0].width == instruction.outputs[0].width;
}

}  // namespace systole::ptx::passes
