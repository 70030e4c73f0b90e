#include <algorithm>
#include <systole/compiler/tpu/vector_code.hpp>

namespace systole::compiler::tpu {
namespace {

using hal::vpu::Op;

struct OpsByType {
  ScalarOp op;
  Op real;
  Op with_sign = real;
  Op without_sign = with_sign;
};

// clang-format off
constexpr std::array<OpsByType, 41> kVectorOps{{
    {ScalarOp::kSelect, Op::kSelect},
    {ScalarOp::kEq, Op::kFEq, Op::kEq},            {ScalarOp::kNe, Op::kFNe, Op::kNe},
    {ScalarOp::kLt, Op::kFLt, Op::kLt, Op::kLtU},  {ScalarOp::kLe, Op::kFLe, Op::kLe, Op::kLeU},
    {ScalarOp::kAdd, Op::kFAdd, Op::kAdd},         {ScalarOp::kSub, Op::kFSub, Op::kSub},
    {ScalarOp::kMul, Op::kFMul, Op::kMul},
    {ScalarOp::kMax, Op::kFMax, Op::kMax, Op::kMaxU},  {ScalarOp::kMin, Op::kFMin, Op::kMin, Op::kMinU},
    {ScalarOp::kDiv, Op::kFDiv, Op::kDiv, Op::kDivU},  {ScalarOp::kRem, Op::kFRem, Op::kRem, Op::kRemU},
    {ScalarOp::kAnd, Op::kAnd},      {ScalarOp::kOr, Op::kOr},        {ScalarOp::kXor, Op::kXor},
    {ScalarOp::kShl, Op::kShl},      {ScalarOp::kShr, Op::kShr, Op::kShr, Op::kShrU},
    {ScalarOp::kPopcount, Op::kPopcount},  {ScalarOp::kClz, Op::kClz},
    {ScalarOp::kNeg, Op::kFNeg},     {ScalarOp::kAbs, Op::kFAbs},     {ScalarOp::kCopySign, Op::kCopySign},
    {ScalarOp::kFloor, Op::kFloor},  {ScalarOp::kCeil, Op::kCeil},    {ScalarOp::kTrunc, Op::kTrunc},
    {ScalarOp::kRoundEven, Op::kRound},
    {ScalarOp::kSqrt, Op::kSqrt},    {ScalarOp::kRsqrt, Op::kRsqrt},  {ScalarOp::kCbrt, Op::kCbrt},
    {ScalarOp::kExp, Op::kExp},      {ScalarOp::kExpm1, Op::kExpm1},  {ScalarOp::kLog, Op::kLog},
    {ScalarOp::kLog1p, Op::kLog1p},  {ScalarOp::kPow, Op::kPow},      {ScalarOp::kTanh, Op::kTanh},
    {ScalarOp::kLogistic, Op::kLogistic},  {ScalarOp::kErf, Op::kErf},
    {ScalarOp::kSin, Op::kSin},      {ScalarOp::kCos, Op::kCos},      {ScalarOp::kTan, Op::kTan},
    {ScalarOp::kAtan2, Op::kAtan2},
}};
// clang-format on
static_assert(kVectorOps.back().op == ScalarOp::kAtan2 &&
              kVectorOps.size() + 1 == static_cast<std::size_t>(ScalarOp::kAtan2));

Op vector_op(ScalarOp op, DataType type) {
  const OpsByType& ops = *std::ranges::find(kVectorOps, op, &OpsByType::op);
  return hal::is_float(type) ? ops.real : held_as(type) == DataType::kI32 ? ops.with_sign : ops.without_sign;
}

/// Values that are the same along a row are made once, outside the loops. The others are made anew in each loop.
class CodeWriter {
 public:
  CodeWriter(const Formula& formula, const Shape& shape, std::size_t split)
      : formula_(formula),
        shape_(shape),
        split_(split),
        varies_(formula.varying(shape, split)),
        made_(formula.code.size()),
        row_parts_(formula.code.size()),
        operands_(formula.code.size()) {}

  std::optional<VectorCode> write(const Block& out) && {
    code_.operands.push_back(out);
    out_type_ = out.first.type;
    if (const std::uint64_t cols = elements_between(shape_, split_, shape_.size()); cols != out.cols) {
      bounds_ = 1;
      code_.operands.push_back({.cols = cols});
    }
    const auto put = [&](unsigned value) {
      return emit(Op::kStore, value, 0, hal::is_float(out_type_) ? hal::vpu::kFloat : 0U);
    };
    if (out.cols > 1) {
      in_loop(formula_.root(), put);
    } else {
      put(value(formula_.root()));
    }
    const bool fits = code_.words.size() <= hal::vpu::kMostWords && code_.operands.size() <= hal::vpu::kOperands;
    return fits ? std::optional(std::move(code_)) : std::nullopt;
  }

 private:
  unsigned emit(Op op, unsigned a = 0, unsigned b = 0, unsigned c = 0) { return code_.words.emit(op, a, b, c).index; }
  unsigned word(std::uint64_t bits) { return code_.words.constant(static_cast<std::uint32_t>(bits)).index; }

  /// Makes all that a loop over this value needs from outside.
  void hoist(std::uint32_t number, std::vector<bool>& seen) {
    if (seen[number]) {
      return;
    }
    seen[number] = true;
    const Instruction& instruction = formula_.code[number];
    if (!varies_[number]) {
      value(number);
    } else if (instruction.kind == Instruction::Kind::kIndex) {
      row_part(number);
    } else {
      std::ranges::for_each(operands_of(instruction), [&](std::uint32_t operand) { hoist(operand, seen); });
    }
  }

  template <class Use>
  unsigned in_loop(std::uint32_t number, const Use& use) {
    std::vector<bool> seen(made_.size());
    hoist(number, seen);
    emit(Op::kLoop, bounds_);
    const unsigned result = use(value(number));
    emit(Op::kEnd);
    for (std::size_t i = 0; i < made_.size(); ++i) {
      made_[i] = varies_[i] ? std::nullopt : made_[i];
    }
    return result;
  }

  unsigned value(std::uint32_t number) {
    if (!made_[number]) {
      const unsigned made = make(number, formula_.code[number]);
      made_[number] = made;
    }
    return *made_[number];
  }

  unsigned make(std::uint32_t number, const Instruction& instruction) {
    switch (instruction.kind) {
      case Instruction::Kind::kLoad:
        return load(number, formula_.places[instruction.index]);
      case Instruction::Kind::kIndex:
        return add_digits(row_part(number), Op::kColumn, formula_.places[instruction.index], split_, shape_.size());
      case Instruction::Kind::kReduce:
        return emit(Op::kReduce, in_loop(instruction.operands[0], [&](unsigned term) {
                      return emit(Op::kAccumulate, term,
                                  static_cast<unsigned>(vector_op(instruction.op, instruction.type)));
                    }));
      case Instruction::Kind::kApply:
        return apply(instruction, number == formula_.root() && instruction.type == out_type_);
      default:
        return word(instruction.bits);
    }
  }

  unsigned load(std::uint32_t number, const Place& place) {
    const VectorOperand operand = *operand_of(place, shape_, split_);
    if (!operands_[number]) {
      operands_[number] = static_cast<unsigned>(code_.operands.size());
      code_.operands.push_back(operand.block);
    }
    return emit(
        Op::kLoad, *operands_[number],
        (hal::is_float(place.type) ? hal::vpu::kFloat : 0U) | (operand.transposed ? hal::vpu::kTransposed : 0U));
  }

  /// An index's first value is a parameter, so that one program serves all the boxes of a size.
  unsigned row_part(std::uint32_t number) {
    if (!row_parts_[number]) {
      const Place& place = formula_.places[formula_.code[number].index];
      const auto parameter = static_cast<unsigned>(code_.parameters.size());
      if (parameter < hal::vpu::kParameters) {
        code_.parameters.push_back(static_cast<std::uint32_t>(place.address));
      }
      const unsigned first = parameter < hal::vpu::kParameters ? emit(Op::kParameter, parameter) : word(place.address);
      row_parts_[number] = add_digits(first, Op::kRow, place, 0, split_);
    }
    return *row_parts_[number];
  }

  /// Adds each of those axes' steps, times its digit of the row's or the column's number.
  unsigned add_digits(unsigned sum, Op counter, const Place& place, std::size_t first, std::size_t end) {
    const Axes axes = axes_between(first, end);
    Shape sizes = picked(shape_, axes);
    Place own = place.along(axes);
    std::array groups{sizes.size()};
    merge_axes(sizes, groups, std::array{&own});
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      if (own.steps[axis] == 0) {
        continue;
      }
      const std::uint64_t inner = elements_between(sizes, axis + 1, sizes.size());
      unsigned digit = emit(counter);
      digit = inner > 1 ? emit(Op::kDivU, digit, word(inner)) : digit;
      digit = axis > 0 ? emit(Op::kRemU, digit, word(sizes[axis])) : digit;
      digit = own.steps[axis] != 1 ? emit(Op::kMul, digit, word(as_unsigned(own.steps[axis]))) : digit;
      sum = emit(Op::kAdd, sum, digit);
    }
    return sum;
  }

  unsigned apply(const Instruction& instruction, bool is_stored) {
    const std::span operands = operands_of(instruction);
    std::array<unsigned, 3> values{};
    for (std::size_t i = 0; i < operands.size(); ++i) {
      values[i] = value(operands[i]);
    }
    const DataType from = formula_.code[operands.back()].type;
    if (instruction.op == ScalarOp::kBitcast) {
      return hal::is_float(from) && !hal::is_float(instruction.type) ? emit(Op::kBits, values[0]) : values[0];
    }
    if (instruction.op != ScalarOp::kConvert) {
      return emit(vector_op(instruction.op, from), values[0], values[1], values[2]);
    }
    if (instruction.type == DataType::kBool) {
      return emit(vector_op(ScalarOp::kNe, from), values[0], word(0));
    }
    return hal::is_float(instruction.type) ? to_real(values[0], from, instruction.type == DataType::kBf16 && !is_stored)
                                           : to_integer(values[0], from, instruction.type);
  }

  unsigned to_real(unsigned x, DataType from, bool rounds) {
    if (!hal::is_float(from)) {
      x = emit(from == DataType::kU32 ? Op::kToFloatU : Op::kToFloat, x);
    }
    return rounds ? emit(Op::kRoundBf16, x) : x;
  }

  unsigned to_integer(unsigned x, DataType from, DataType to) {
    constexpr unsigned kSpareBits = 24;
    if (hal::is_float(from)) {
      x = emit(to == DataType::kU32 ? Op::kToIntU : Op::kToInt, x);
      if (hal::size_of(to) == 1) {
        x = emit(Op::kMax, x, word(identity_of(ScalarOp::kMax, to)));
        x = emit(Op::kMin, x, word(identity_of(ScalarOp::kMin, to)));
      }
    } else if (hal::size_of(to) == 1) {
      const unsigned places = word(kSpareBits);
      x = emit(vector_op(ScalarOp::kShr, to), emit(Op::kShl, x, places), places);
    }
    return x;
  }

  const Formula& formula_;
  const Shape& shape_;
  std::size_t split_;
  std::vector<bool> varies_;
  std::vector<std::optional<unsigned>> made_;
  std::vector<std::optional<unsigned>> row_parts_;
  std::vector<std::optional<unsigned>> operands_;
  VectorCode code_;
  DataType out_type_ = DataType::kF32;
  unsigned bounds_ = 0;  ///< The operand that has the loops' columns.
};

}  // namespace

std::optional<VectorOperand> operand_of(const Place& place, const Shape& shape, std::size_t split) {
  const bool wide = place.varies(shape, split, shape.size());
  Shape own = shape;
  own.resize(wide ? shape.size() : split);
  if (std::optional<Block> block = block_of(place, own, split)) {
    return VectorOperand{std::move(*block)};
  }
  const Axes turned = end_to_end(axes_between(split, shape.size()), axes_between(0, split));
  std::optional<Block> block = block_of(place.along(turned), picked(shape, turned), shape.size() - split);
  return wide && block ? std::optional(VectorOperand{std::move(*block), true}) : std::nullopt;
}

std::optional<std::uint32_t> inner_rounding(const Formula& formula) {
  for (std::uint32_t number = 0; number < formula.root(); ++number) {
    const Instruction& instruction = formula.code[number];
    if (instruction.kind == Instruction::Kind::kApply && instruction.op == ScalarOp::kConvert &&
        hal::is_float(instruction.type) && instruction.type != DataType::kF32 && instruction.type != DataType::kBf16) {
      return number;
    }
  }
  return std::nullopt;
}

std::optional<VectorCode> code_for(const Formula& formula, const Shape& shape, std::size_t split, const Block& out) {
  return CodeWriter(formula, shape, split).write(out);
}

}  // namespace systole::compiler::tpu
