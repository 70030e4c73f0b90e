#pragma once

#include <systole/compiler/tpu/formula.hpp>
#include <systole/hal/vpu_builder.hpp>

// Formulas as VPU programs. The axes of `shape` before `split` are a command's rows, and the others its columns.
namespace systole::compiler::tpu {

struct VectorOperand {
  Block block;
  bool transposed = false;
};

/// How the VPU can read the place where it is. One that is the same all along a row has one column.
std::optional<VectorOperand> operand_of(const Place& place, const Shape& shape, std::size_t split);

struct VectorCode {
  hal::vpu::Builder words{};
  std::vector<Block> operands{};
  std::vector<std::uint32_t> parameters{};
};

/// Only a store rounds to f16 or fp8. This is the first instruction but the last that needs one.
std::optional<std::uint32_t> inner_rounding(const Formula& formula);

/// All loads must be operands, and there is no inner rounding. Gives nothing if a command cannot hold it.
std::optional<VectorCode> code_for(const Formula& formula, const Shape& shape, std::size_t split, const Block& out);

}  // namespace systole::compiler::tpu
