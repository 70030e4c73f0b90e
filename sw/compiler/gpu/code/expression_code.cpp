#include <systole/compiler/gpu/code/expression_code.hpp>
#include <systole/compiler/gpu/code/scalar_code.hpp>

namespace systole::compiler::cuda {
namespace {

std::vector<bool> needed_for(const Expression& expression, std::uint32_t result, bool through_reductions) {
  std::vector<bool> needed(result + 1);
  needed.back() = true;
  for (std::uint32_t number = result + 1; number-- > 0;) {
    if (needed[number] && (through_reductions || expression.code[number].kind == Instruction::Kind::kApply)) {
      for (const std::uint32_t operand : operands_of(expression.code[number])) {
        needed[operand] = true;
      }
    }
  }
  return needed;
}

}  // namespace

std::vector<bool> live_instructions(const Expression& expression) {
  return needed_for(expression, static_cast<std::uint32_t>(expression.code.size() - 1), true);
}

std::uint32_t append(Expression& expression, const Instruction& instruction) {
  expression.code.push_back(instruction);
  return static_cast<std::uint32_t>(expression.code.size() - 1);
}

std::uint32_t append_load(Expression& expression, DataType type, View view) {
  expression.loads.push_back(std::move(view));
  const auto index = static_cast<std::uint32_t>(expression.loads.size() - 1);
  return append(expression, {.kind = Instruction::Kind::kLoad, .type = type, .index = index});
}

Expression substituted(const Expression& expression, const Substitute& substitute) {
  const std::vector<bool> needed =
      needed_for(expression, static_cast<std::uint32_t>(expression.code.size() - 1), false);
  Expression result{.indices = expression.indices};
  std::vector<std::uint32_t> renumbered(needed.size());
  for (std::uint32_t number = 0; number < needed.size(); ++number) {
    if (!needed[number]) {
      continue;
    }
    Instruction instruction = expression.code[number];
    if (instruction.kind == Instruction::Kind::kProduct || instruction.kind == Instruction::Kind::kReduce) {
      substitute(result, number);
    } else if (instruction.kind == Instruction::Kind::kLoad) {
      append_load(result, instruction.type, expression.loads[instruction.index]);
    } else {
      for (std::size_t i = 0; i < operands_of(instruction).size(); ++i) {
        instruction.operands[i] = renumbered[instruction.operands[i]];
      }
      append(result, instruction);
    }
    renumbered[number] = static_cast<std::uint32_t>(result.code.size() - 1);
  }
  return result;
}

std::uint64_t code_size(const Expression& expression) {
  constexpr std::uint64_t kOfAFunction = 20;
  std::uint64_t size = 0;
  for (const Instruction& instruction : expression.code) {
    const bool is_function = instruction.op >= ScalarOp::kCbrt || instruction.op == ScalarOp::kRem;
    size += instruction.kind == Instruction::Kind::kApply && is_function ? kOfAFunction : 1;
  }
  return size;
}

ExpressionCode::ExpressionCode(KernelWriter& out, const Expression& expression) : out_(out), expression_(expression) {
  for (const View& view : expression.loads) {
    loads_.push_back(out.bind(view));
  }
}

Registers ExpressionCode::evaluate(std::uint32_t instruction, std::span<const Place> places, const Given& given) {
  const std::vector<bool> needed = needed_for(expression_, instruction, false);
  std::vector<Registers> values(needed.size());
  for (std::uint32_t number = 0; number <= instruction; ++number) {
    if (needed[number]) {
      values[number] = values_of(number, places, values, given);
    }
  }
  return values.back();
}

Registers ExpressionCode::to_store(std::span<const Place> places, const Given& given) {
  const Instruction& last = expression_.code.back();
  const bool rounds = last.kind == Instruction::Kind::kApply && last.op == ScalarOp::kConvert &&
                      hal::is_float(last.type) && hal::is_float(expression_.code[last.operands[0]].type);
  return evaluate(rounds ? last.operands[0] : static_cast<std::uint32_t>(expression_.code.size() - 1), places, given);
}

Registers ExpressionCode::values_of(std::uint32_t number, std::span<const Place> places,
                                    std::span<const Registers> earlier, const Given& given) {
  const Instruction& instruction = expression_.code[number];
  Registers values;
  switch (instruction.kind) {
    case Instruction::Kind::kLoad:
      return load_elements(out_, Space::kGlobal, loads_[instruction.index].type,
                           loads_[instruction.index].addresses(places));
    case Instruction::Kind::kConstant:
      values.assign(places.size(), out_.constant(instruction.bits));
      return values;
    case Instruction::Kind::kRank:
      values.assign(places.size(), out_.rank());
      return values;
    case Instruction::Kind::kIndex:
      for (const Place& place : places) {
        const Strides& strides = expression_.indices[instruction.index];
        values.push_back((offset_of(place, strides.steps) + Index(strides.offset)).low_word(out_));
      }
      return values;
    case Instruction::Kind::kApply:
      for (std::size_t i = 0; i < places.size(); ++i) {
        Registers operands;
        for (const std::uint32_t operand : operands_of(instruction)) {
          operands.push_back(earlier[operand][i]);
        }
        const DataType from = expression_.code[operands_of(instruction).back()].type;
        values.push_back(apply_op(out_, instruction.op, from, instruction.type, operands));
      }
      return values;
    default:
      return given(number);
  }
}

}  // namespace systole::compiler::cuda
