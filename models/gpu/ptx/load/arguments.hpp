#pragma once

#include <optional>
#include <systole/ptx/load/builder.hpp>
#include <systole/ptx/load/memory_map.hpp>
#include <vector>

namespace systole::ptx::load {

/// A value that a call passes or returns: in registers, or in local memory if it is large or its address is taken.
struct Argument {
  std::vector<Operand> words{};
  std::optional<Location> memory{};
  std::uint64_t size = 0;

  /// Of 32 bits. A predicate takes one.
  std::uint64_t units() const;
};

/// New registers for a .param or .reg variable.
Argument argument_in_registers(Builder& builder, const syntax::Variable& variable);

/// The two must have as many units.
void pass(Builder& builder, const Argument& to, const Argument& from);

/// The moves that stand for a Load or a Store of an argument in registers. Nothing if it is misaligned or out of range.
std::optional<std::vector<Instruction>> access_in_registers(const Argument& argument, const Instruction& access);

}  // namespace systole::ptx::load
