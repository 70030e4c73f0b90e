#pragma once

#include <cstdint>
#include <map>
#include <systole/ptx/instruction.hpp>
#include <utility>
#include <vector>

namespace systole::ptx {

/// A kernel and all that it calls, as one flow graph over virtual registers: what decoding gives and the passes take.
struct Routine {
  /// Only its last instruction may be a Branch, Jump, Exit or Trap. Without one, or if that has a guard, it goes on to
  /// the next block. A label is the index of a block.
  struct Block {
    std::vector<Instruction> code;
  };

  std::vector<Block> blocks;  ///< The first is the entry.
  std::vector<std::vector<std::uint32_t>> jump_tables;
  std::vector<Width> registers;
  std::vector<std::pair<Width, std::uint64_t>> constants;

  Operand add_register(Width width) {
    registers.push_back(width);
    return {.index = static_cast<std::uint32_t>(registers.size() - 1), .width = width};
  }

  /// A predicate's bits are a LaneMask.
  Operand constant(Width width, std::uint64_t bits) {
    const std::pair value(width, width == Width::kWide ? bits : static_cast<std::uint32_t>(bits));
    const auto [entry, added] = constant_indices.emplace(value, static_cast<std::uint32_t>(constants.size()));
    if (added) {
      constants.push_back(value);
    }
    return {.index = entry->second, .width = width, .constant = true};
  }

  std::map<std::pair<Width, std::uint64_t>, std::uint32_t> constant_indices;
};

}  // namespace systole::ptx
