#pragma once

#include <functional>
#include <span>
#include <systole/compiler/gpu/code/kernel_writer.hpp>

namespace systole::compiler::cuda {

/// Writes an expression for several places at once, so that their loads can move together.
class ExpressionCode {
 public:
  /// The value of a kProduct or a kReduce, by its number, at each of the places.
  using Given = std::function<Registers(std::uint32_t)>;

  /// Make it outside loops.
  ExpressionCode(KernelWriter& out, const Expression& expression);

  std::vector<BoundView>& loads() { return loads_; }

  Registers evaluate(std::uint32_t instruction, std::span<const Place> places, const Given& given);

  /// The result, but for a last rounding, which a store does at less cost.
  Registers to_store(std::span<const Place> places, const Given& given);

 private:
  Registers values_of(std::uint32_t number, std::span<const Place> places, std::span<const Registers> earlier,
                      const Given& given);

  KernelWriter& out_;
  const Expression& expression_;
  std::vector<BoundView> loads_;
};

/// Whether the result depends on each instruction.
std::vector<bool> live_instructions(const Expression& expression);

/// Appends to an expression what stands for one of another's instructions, given by its number. The last gives the
/// value.
using Substitute = std::function<void(Expression&, std::uint32_t)>;

/// The expression with a substitute for each kProduct and kReduce, and without what only those needed.
Expression substituted(const Expression& expression, const Substitute& substitute);

/// These give the new instruction's number.
std::uint32_t append(Expression& expression, const Instruction& instruction);
std::uint32_t append_load(Expression& expression, DataType type, View view);

/// Roughly how many of PTX's instructions it takes for one place.
std::uint64_t code_size(const Expression& expression);

}  // namespace systole::compiler::cuda
