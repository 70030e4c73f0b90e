#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <systole/compiler/graph/builder.hpp>
#include <vector>

namespace systole::compiler::stablehlo {

/// A formula for each element. It joins the graph only in emit(), so that the order of its nodes does not depend on the
/// order in which a C++ compiler evaluates operands.
class Lanes {
 public:
  Lanes(const Builder& builder, Value value);
  Lanes(DataType type, double constant);
  Lanes(ScalarOp op, std::vector<Lanes> operands);

  DataType type() const;

  /// Only of what was made from a constant, or from a Value that the builder knew.
  std::optional<double> known() const;

  Lanes to(DataType type) const;
  Lanes bits_as(DataType type) const;

  /// The result may be a scalar, where all its elements are equal.
  Value emit(Builder& builder) const;

 private:
  struct Term;

  Lanes cast(ScalarOp op, DataType type) const;

  std::shared_ptr<Term> term_;
};

/// A number takes the type of the other operand.
Lanes lanes_of(ScalarOp op, const Lanes& a, const Lanes& b);
Lanes lanes_of(ScalarOp op, const Lanes& a, double b);
Lanes lanes_of(ScalarOp op, double a, const Lanes& b);
Lanes lanes_of(ScalarOp op, const Lanes& a);

Lanes where(const Lanes& condition, const Lanes& then, const Lanes& otherwise);
Lanes where(const Lanes& condition, const Lanes& then, double otherwise);
Lanes where(const Lanes& condition, double then, const Lanes& otherwise);

Lanes operator-(const Lanes& a);

/// Of bools and integers alike.
Lanes operator~(const Lanes& a);

#define SYSTOLE_LANES_FUNCTION(NAME, OP, FIRST, SECOND)        \
  template <class A, class B>                                  \
    requires(std::same_as<A, Lanes> || std::same_as<B, Lanes>) \
  Lanes NAME(const A& a, const B& b) {                         \
    return lanes_of(ScalarOp::OP, FIRST, SECOND);              \
  }
SYSTOLE_LANES_FUNCTION(operator+, kAdd, a, b)
SYSTOLE_LANES_FUNCTION(operator-, kSub, a, b)
SYSTOLE_LANES_FUNCTION(operator*, kMul, a, b)
SYSTOLE_LANES_FUNCTION(operator/, kDiv, a, b)
SYSTOLE_LANES_FUNCTION(operator&, kAnd, a, b)
SYSTOLE_LANES_FUNCTION(operator|, kOr, a, b)
SYSTOLE_LANES_FUNCTION(operator^, kXor, a, b)
SYSTOLE_LANES_FUNCTION(operator<<, kShl, a, b)
SYSTOLE_LANES_FUNCTION(operator>>, kShr, a, b)
SYSTOLE_LANES_FUNCTION(operator<, kLt, a, b)
SYSTOLE_LANES_FUNCTION(operator<=, kLe, a, b)
SYSTOLE_LANES_FUNCTION(operator>, kLt, b, a)
SYSTOLE_LANES_FUNCTION(operator>=, kLe, b, a)
SYSTOLE_LANES_FUNCTION(equal, kEq, a, b)
SYSTOLE_LANES_FUNCTION(unequal, kNe, a, b)
SYSTOLE_LANES_FUNCTION(least, kMin, a, b)
SYSTOLE_LANES_FUNCTION(most, kMax, a, b)
SYSTOLE_LANES_FUNCTION(with_sign, kCopySign, a, b)
#undef SYSTOLE_LANES_FUNCTION

}  // namespace systole::compiler::stablehlo
