#include <algorithm>
#include <systole/compiler/tpu/formula.hpp>

namespace systole::compiler::tpu {
namespace {

bool has_place(const Instruction& instruction) {
  return instruction.kind == Instruction::Kind::kLoad || instruction.kind == Instruction::Kind::kIndex;
}

/// Copies an instruction whose operands are already there, under the numbers in `moved`.
std::uint32_t carry(Formula& to, const Formula& from, Instruction instruction, std::span<const std::uint32_t> moved) {
  for (std::size_t i = 0; i < operands_of(instruction).size(); ++i) {
    instruction.operands[i] = moved[instruction.operands[i]];
  }
  if (has_place(instruction)) {
    to.places.push_back(from.places[instruction.index]);
    instruction.index = static_cast<std::uint32_t>(to.places.size() - 1);
  }
  return to.add(instruction);
}

}  // namespace

DataType held_as(DataType type) {
  if (hal::is_float(type)) {
    return DataType::kF32;
  }
  return type == DataType::kI8 || type == DataType::kI32 ? DataType::kI32 : DataType::kU32;
}

Formula Formula::of(const Place& place) {
  Formula formula;
  formula.load(place);
  return formula;
}

std::uint32_t Formula::add(const Instruction& instruction) {
  code.push_back(instruction);
  return root();
}

std::uint32_t Formula::load(Place place) {
  add({.type = place.type});
  replace(root(), std::move(place));
  return root();
}

std::uint32_t Formula::index(std::int64_t offset, Steps steps) {
  load({as_unsigned(offset), DataType::kI32, std::move(steps)});
  code.back().kind = Instruction::Kind::kIndex;
  return root();
}

std::uint32_t Formula::constant(DataType type, std::uint32_t bits) { return add({.type = type, .bits = bits}); }

std::uint32_t Formula::apply(ScalarOp op, DataType type, std::initializer_list<std::uint32_t> operands) {
  Instruction instruction{.kind = Instruction::Kind::kApply, .type = type, .op = op};
  std::ranges::copy(operands, instruction.operands.begin());
  return add(instruction);
}

std::uint32_t Formula::reduce(ScalarOp op, DataType type, std::uint32_t operand) {
  return add({.kind = Instruction::Kind::kReduce, .type = type, .op = op, .operands = {operand}});
}

std::uint32_t Formula::append(const Formula& other, std::uint32_t product) {
  std::vector<std::uint32_t> moved;
  moved.reserve(other.code.size());
  for (const Instruction& instruction : other.code) {
    moved.push_back(instruction.kind == Instruction::Kind::kProduct ? product
                                                                    : carry(*this, other, instruction, moved));
  }
  return moved.back();
}

void Formula::replace(std::uint32_t instruction, Place place) {
  code[instruction].kind = Instruction::Kind::kLoad;
  code[instruction].index = static_cast<std::uint32_t>(places.size());
  places.push_back(std::move(place));
}

Formula Formula::at(const Shape& start) const {
  Formula formula{code};
  formula.places.reserve(places.size());
  for (const Place& place : places) {
    formula.places.push_back(place.at(start));
  }
  return formula;
}

Formula Formula::rooted(std::uint32_t instruction) const {
  std::vector<bool> needed(instruction + 1);
  needed.back() = true;
  for (std::size_t i = needed.size(); i-- > 0;) {
    for (const std::uint32_t operand : operands_of(code[i])) {
      needed[operand] = needed[operand] || needed[i];
    }
  }
  Formula formula;
  std::vector<std::uint32_t> moved(needed.size());
  for (std::size_t i = 0; i < needed.size(); ++i) {
    moved[i] = needed[i] ? carry(formula, *this, code[i], moved) : 0;
  }
  return formula;
}

std::vector<bool> Formula::varying(const Shape& shape, std::size_t split) const {
  std::vector<bool> varies;
  varies.reserve(code.size());
  for (const Instruction& instruction : code) {
    varies.push_back(has_place(instruction)
                         ? places[instruction.index].varies(shape, split, shape.size())
                         : instruction.kind == Instruction::Kind::kApply &&
                               std::ranges::any_of(operands_of(instruction),
                                                   [&](std::uint32_t operand) -> bool { return varies[operand]; }));
  }
  return varies;
}

std::vector<Place*> Formula::loads() {
  std::vector<Place*> loaded;
  for (const Instruction& instruction : code) {
    if (instruction.kind == Instruction::Kind::kLoad) {
      loaded.push_back(&places[instruction.index]);
    }
  }
  return loaded;
}

}  // namespace systole::compiler::tpu
