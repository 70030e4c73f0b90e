#include <systole/compiler/stablehlo/numbers/lanes.hpp>

namespace systole::compiler::stablehlo {
namespace {

/// Most of the work on the upper words of 64-bit indices vanishes by these rules.
std::optional<Value> shortened_by_zero(Builder& builder, ScalarOp op, const Values& operands) {
  const DataType type = builder.type(operands[0]);
  if (operands.size() != 2 || hal::is_float(type)) {
    return std::nullopt;
  }
  const bool first = builder.known(operands[0]) == 0.0;
  const bool second = builder.known(operands[1]) == 0.0;
  if ((op == ScalarOp::kMul || op == ScalarOp::kAnd) && (first || second)) {
    return builder.splat(type, 0);
  }
  if (op == ScalarOp::kShl || op == ScalarOp::kShr) {
    if (type == DataType::kU32 && builder.known(operands[1]).value_or(0) >= 32) {
      return builder.splat(type, 0);
    }
    return first || second ? std::optional(operands[0]) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

struct Lanes::Term {
  DataType type = DataType::kF32;
  std::optional<Value> value{};
  std::optional<double> constant{};
  ScalarOp op = ScalarOp::kConvert;
  std::vector<Lanes> operands{};
};

Lanes::Lanes(const Builder& builder, Value value)
    : term_(std::make_shared<Term>(Term{builder.type(value), value, builder.known(value)})) {}

Lanes::Lanes(DataType type, double constant)
    : term_(std::make_shared<Term>(Term{.type = type, .constant = constant})) {}

Lanes::Lanes(ScalarOp op, std::vector<Lanes> operands) : term_(std::make_shared<Term>()) {
  term_->type = op >= ScalarOp::kEq && op <= ScalarOp::kLe ? DataType::kBool : operands.back().type();
  term_->op = op;
  term_->operands = std::move(operands);
}

DataType Lanes::type() const { return term_->type; }
std::optional<double> Lanes::known() const { return term_->constant; }

Lanes Lanes::cast(ScalarOp op, DataType type) const {
  if (type == term_->type) {
    return *this;
  }
  Lanes result(op, {*this});
  result.term_->type = type;
  return result;
}

Lanes Lanes::to(DataType type) const { return cast(ScalarOp::kConvert, type); }
Lanes Lanes::bits_as(DataType type) const { return cast(ScalarOp::kBitcast, type); }

Value Lanes::emit(Builder& builder) const {
  Term& term = *term_;
  if (term.value) {
    return *term.value;
  }
  Values operands;
  for (const Lanes& operand : term.operands) {
    operands.push_back(operand.emit(builder));
  }
  if (term.constant) {
    term.value = builder.splat(term.type, *term.constant);
  } else if (term.op == ScalarOp::kConvert) {
    term.value = builder.convert(operands[0], term.type);
  } else if (term.op == ScalarOp::kBitcast) {
    term.value = builder.bitcast(operands[0], term.type);
  } else {
    const auto shortened = shortened_by_zero(builder, term.op, operands);
    term.value = shortened ? *shortened : builder.map(term.op, operands);
  }
  return *term.value;
}

Lanes lanes_of(ScalarOp op, const Lanes& a, const Lanes& b) { return {op, {a, b}}; }
Lanes lanes_of(ScalarOp op, const Lanes& a, double b) { return {op, {a, Lanes(a.type(), b)}}; }
Lanes lanes_of(ScalarOp op, double a, const Lanes& b) { return {op, {Lanes(b.type(), a), b}}; }
Lanes lanes_of(ScalarOp op, const Lanes& a) { return {op, std::vector{a}}; }

Lanes where(const Lanes& condition, const Lanes& then, const Lanes& otherwise) {
  return {ScalarOp::kSelect, {condition, then, otherwise}};
}

Lanes where(const Lanes& condition, const Lanes& then, double otherwise) {
  return where(condition, then, Lanes(then.type(), otherwise));
}

Lanes where(const Lanes& condition, double then, const Lanes& otherwise) {
  return where(condition, Lanes(otherwise.type(), then), otherwise);
}

Lanes operator-(const Lanes& a) { return lanes_of(ScalarOp::kNeg, a); }

Lanes operator~(const Lanes& a) {
  if (a.type() == DataType::kBool) {
    return a ^ 1;
  }
  return a ^ Lanes(DataType::kI32, -1).to(a.type());
}

}  // namespace systole::compiler::stablehlo
