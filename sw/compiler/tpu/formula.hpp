#pragma once

#include <initializer_list>
#include <systole/compiler/plan/plan.hpp>
#include <systole/compiler/tpu/place.hpp>

namespace systole::compiler::tpu {

/// f32, i32 or u32: the type that keeps all the bits of a value of this one.
DataType held_as(DataType type);

/// An Expression whose views have addresses. A kLoad reads places[index], and a kIndex is that place's own address.
struct Formula {
  std::vector<Instruction> code{};
  std::vector<Place> places{};

  /// It only loads.
  static Formula of(const Place& place);

  std::uint32_t root() const { return static_cast<std::uint32_t>(code.size() - 1); }

  // Each adds an instruction, and gives its number.
  std::uint32_t add(const Instruction& instruction);
  std::uint32_t load(Place place);
  std::uint32_t index(std::int64_t offset, Steps steps);
  std::uint32_t constant(DataType type, std::uint32_t bits);
  std::uint32_t apply(ScalarOp op, DataType type, std::initializer_list<std::uint32_t> operands);
  std::uint32_t reduce(ScalarOp op, DataType type, std::uint32_t operand);

  /// Adds the other's instructions, with `product` for its kProduct, and gives its result.
  std::uint32_t append(const Formula& other, std::uint32_t product);

  /// Makes an instruction a load.
  void replace(std::uint32_t instruction, Place place);

  Formula at(const Shape& start) const;

  /// Just what that instruction needs, with it as the result.
  Formula rooted(std::uint32_t instruction) const;

  /// For each instruction, whether it differs along the axes from `split` on, which are the reduced ones.
  std::vector<bool> varying(const Shape& shape, std::size_t split) const;

  /// Those that kLoads read.
  std::vector<Place*> loads();
};

}  // namespace systole::compiler::tpu
