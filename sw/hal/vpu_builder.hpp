#pragma once

#include <systole/hal/vpu_code.hpp>

/// Vector programs, written as C++. A program says what happens to one row. Outside a loop a value is one number for
/// that row; inside, it is one for each column.
namespace systole::hal::vpu {

class Builder;

/// A virtual register. T is float, int32_t, uint32_t, or bool, which is held as 0 or 1.
template <class T>
struct Value {
  using Scalar = T;
  Builder* builder = nullptr;
  uint8_t index = 0;
};

using Float = Value<float>;
using Int = Value<int32_t>;
using Uint = Value<uint32_t>;
using Mask = Value<bool>;

/// What a loop carries, lane by lane. Columns past the tile's edge leave it alone.
template <class T>
struct Accumulator {
  Value<T> lanes{};
};

template <class T>
inline constexpr bool kIsFloat = __is_same(T, float);

class Builder {
 public:
  constexpr const Instruction* data() const { return words_; }

  /// Above kMostWords if the program is too long, which the unit refuses.
  constexpr unsigned size() const { return size_; }

  template <class T = float>
  constexpr Value<T> emit(Op op, unsigned a = 0, unsigned b = 0, unsigned c = 0) {
    if (size_ < kMostWords) {
      words_[size_] = {op, static_cast<uint8_t>(a), static_cast<uint8_t>(b), static_cast<uint8_t>(c)};
    }
    return {this, static_cast<uint8_t>(size_++)};
  }

  template <class T>
  constexpr Value<T> constant(T value) {
    uint32_t bits = 0;
    if constexpr (kIsFloat<T>) {
      bits = __builtin_bit_cast(uint32_t, value);
    } else {
      bits = static_cast<uint32_t>(value);
    }
    const Value<T> result = emit<T>(Op::kConstant);
    emit(static_cast<Op>(bits & 0xffU), bits >> 8U, bits >> 16U, bits >> 24U);
    return result;
  }

  template <class T = float>
  constexpr Value<T> parameter(unsigned number) {
    return emit<T>(Op::kParameter, saturated(number));
  }

  /// Runs the body for the columns of an operand, and returns what it returns. Loops do not nest.
  template <class Body>
  constexpr auto columns(unsigned operand, Body body) {
    struct Closer {
      Builder* builder;
      constexpr ~Closer() { builder->emit(Op::kEnd); }
    };
    emit(Op::kLoop, saturated(operand));
    const Closer closer{this};
    return body();
  }

  /// In a loop the operand has the loop's columns; outside, it has one.
  template <class T = float>
  constexpr Value<T> load(unsigned operand) {
    return emit<T>(Op::kLoad, saturated(operand), kIsFloat<T> ? kFloat : 0U);
  }

  /// From an operand that is stored as [columns, rows]. Only in a loop.
  template <class T = float>
  constexpr Value<T> load_transposed(unsigned operand) {
    return emit<T>(Op::kLoad, saturated(operand), kTransposed | (kIsFloat<T> ? kFloat : 0U));
  }

  template <class T>
  constexpr void store(unsigned operand, Value<T> value) {
    emit(Op::kStore, value.index, saturated(operand), kIsFloat<T> ? kFloat : 0U);
  }

  /// Indices within the command's tile.
  constexpr Int row() { return emit<int32_t>(Op::kRow); }
  constexpr Int column() { return emit<int32_t>(Op::kColumn); }

 private:
  static constexpr unsigned saturated(unsigned number) { return number < 255 ? number : 255; }

  Instruction words_[kMostWords]{};
  unsigned size_ = 0;
};

template <class Write>
constexpr Builder build(Write write) {
  Builder builder;
  write(builder);
  return builder;
}

/// The program that a lambda without captures writes, as constant data of just its length.
template <class Write>
consteval auto compile(Write /*write*/) {
  constexpr Builder kBuilt = build(Write{});
  static_assert(kBuilt.size() <= kMostWords, "the program is too long; split it in two");
  Program<kBuilt.size()> program{};
  for (unsigned i = 0; i < kBuilt.size(); ++i) {
    program.words[i] = kBuilt.data()[i];
  }
  return program;
}

namespace detail {

template <class T>
concept Any = true;
template <class T>
concept Real = kIsFloat<T>;
template <class T>
concept Bitwise = !kIsFloat<T>;
template <class T>
concept Number = !__is_same(T, bool);
template <class T>
concept Integer = Bitwise<T> && Number<T>;

template <class T>
constexpr Op by_type(Op real, Op with_sign, Op without_sign) {
  if (kIsFloat<T>) {
    return real;
  }
  return __is_same(T, int32_t) ? with_sign : without_sign;
}

template <class T>
constexpr Accumulator<T> running(Value<T> x, Op op) {
  return {x.builder->template emit<T>(Op::kAccumulate, x.index, static_cast<unsigned>(op))};
}

}  // namespace detail

// Either side of a binary operation may be a plain number.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define SYSTOLE_VPU_BINARY(name, Kind, Result, real, with_sign, without_sign, first, second)               \
  template <detail::Kind T>                                                                                \
  constexpr Value<Result> name(Value<T> a, Value<T> b) {                                                   \
    return a.builder->template emit<Result>(detail::by_type<T>(Op::real, Op::with_sign, Op::without_sign), \
                                            first.index, second.index);                                    \
  }                                                                                                        \
  template <detail::Kind T>                                                                                \
  constexpr Value<Result> name(Value<T> a, typename Value<T>::Scalar b) {                                  \
    return name(a, a.builder->constant(b));                                                                \
  }                                                                                                        \
  template <detail::Kind T>                                                                                \
  constexpr Value<Result> name(typename Value<T>::Scalar a, Value<T> b) {                                  \
    return name(b.builder->constant(a), b);                                                                \
  }
// NOLINTEND(bugprone-macro-parentheses)

SYSTOLE_VPU_BINARY(operator+, Number, T, kFAdd, kAdd, kAdd, a, b)
SYSTOLE_VPU_BINARY(operator-, Number, T, kFSub, kSub, kSub, a, b)
SYSTOLE_VPU_BINARY(operator*, Number, T, kFMul, kMul, kMul, a, b)
SYSTOLE_VPU_BINARY(operator/, Number, T, kFDiv, kDiv, kDivU, a, b)
SYSTOLE_VPU_BINARY(operator%, Number, T, kFRem, kRem, kRemU, a, b)
SYSTOLE_VPU_BINARY(max, Any, T, kFMax, kMax, kMaxU, a, b)
SYSTOLE_VPU_BINARY(min, Any, T, kFMin, kMin, kMinU, a, b)
SYSTOLE_VPU_BINARY(operator==, Any, bool, kFEq, kEq, kEq, a, b)
SYSTOLE_VPU_BINARY(operator!=, Any, bool, kFNe, kNe, kNe, a, b)
SYSTOLE_VPU_BINARY(operator<, Any, bool, kFLt, kLt, kLtU, a, b)
SYSTOLE_VPU_BINARY(operator<=, Any, bool, kFLe, kLe, kLeU, a, b)
SYSTOLE_VPU_BINARY(operator>, Any, bool, kFLt, kLt, kLtU, b, a)
SYSTOLE_VPU_BINARY(operator>=, Any, bool, kFLe, kLe, kLeU, b, a)
SYSTOLE_VPU_BINARY(operator&, Bitwise, T, kAnd, kAnd, kAnd, a, b)
SYSTOLE_VPU_BINARY(operator|, Bitwise, T, kOr, kOr, kOr, a, b)
SYSTOLE_VPU_BINARY(operator^, Bitwise, T, kXor, kXor, kXor, a, b)
SYSTOLE_VPU_BINARY(operator<<, Integer, T, kShl, kShl, kShl, a, b)
SYSTOLE_VPU_BINARY(operator>>, Integer, T, kShr, kShr, kShrU, a, b)
SYSTOLE_VPU_BINARY(copysign, Real, T, kCopySign, kCopySign, kCopySign, a, b)
SYSTOLE_VPU_BINARY(pow, Real, T, kPow, kPow, kPow, a, b)
SYSTOLE_VPU_BINARY(atan2, Real, T, kAtan2, kAtan2, kAtan2, a, b)
#undef SYSTOLE_VPU_BINARY

constexpr Float operator-(Float x) { return x.builder->emit(Op::kFNeg, x.index); }
constexpr Float abs(Float x) { return x.builder->emit(Op::kFAbs, x.index); }
constexpr Float round_even(Float x) { return x.builder->emit(Op::kRound, x.index); }
constexpr Float round_to_bf16(Float x) { return x.builder->emit(Op::kRoundBf16, x.index); }
constexpr Float floor(Float x) { return x.builder->emit(Op::kFloor, x.index); }
constexpr Float ceil(Float x) { return x.builder->emit(Op::kCeil, x.index); }
constexpr Float trunc(Float x) { return x.builder->emit(Op::kTrunc, x.index); }
constexpr Float reciprocal(Float x) { return x.builder->emit(Op::kReciprocal, x.index); }
constexpr Float sqrt(Float x) { return x.builder->emit(Op::kSqrt, x.index); }
constexpr Float rsqrt(Float x) { return x.builder->emit(Op::kRsqrt, x.index); }
constexpr Float cbrt(Float x) { return x.builder->emit(Op::kCbrt, x.index); }
constexpr Float exp(Float x) { return x.builder->emit(Op::kExp, x.index); }
constexpr Float exp2(Float x) { return x.builder->emit(Op::kExp2, x.index); }
constexpr Float expm1(Float x) { return x.builder->emit(Op::kExpm1, x.index); }
constexpr Float log(Float x) { return x.builder->emit(Op::kLog, x.index); }
constexpr Float log2(Float x) { return x.builder->emit(Op::kLog2, x.index); }
constexpr Float log1p(Float x) { return x.builder->emit(Op::kLog1p, x.index); }
constexpr Float tanh(Float x) { return x.builder->emit(Op::kTanh, x.index); }
constexpr Float logistic(Float x) { return x.builder->emit(Op::kLogistic, x.index); }
constexpr Float erf(Float x) { return x.builder->emit(Op::kErf, x.index); }
constexpr Float sin(Float x) { return x.builder->emit(Op::kSin, x.index); }
constexpr Float cos(Float x) { return x.builder->emit(Op::kCos, x.index); }
constexpr Float tan(Float x) { return x.builder->emit(Op::kTan, x.index); }

constexpr Int operator-(Int x) { return 0 - x; }
constexpr Int abs(Int x) { return max(x, -x); }
constexpr Mask operator!(Mask x) { return x ^ true; }

template <detail::Integer T>
constexpr Value<T> operator~(Value<T> x) {
  return x ^ static_cast<T>(-1);
}

template <detail::Integer T>
constexpr Value<T> popcount(Value<T> x) {
  return x.builder->template emit<T>(Op::kPopcount, x.index);
}

template <detail::Integer T>
constexpr Value<T> leading_zeros(Value<T> x) {
  return x.builder->template emit<T>(Op::kClz, x.index);
}

template <class T>
constexpr Value<T> select(Mask mask, Value<T> yes, Value<T> no) {
  return mask.builder->emit<T>(Op::kSelect, mask.index, yes.index, no.index);
}

template <class T>
constexpr Value<T> select(Mask mask, Value<T> yes, typename Value<T>::Scalar no) {
  return select(mask, yes, mask.builder->constant(no));
}

template <class T>
constexpr Value<T> select(Mask mask, typename Value<T>::Scalar yes, Value<T> no) {
  return select(mask, mask.builder->constant(yes), no);
}

/// Keeps the value. Floats become integers by truncating and saturating, and NaN becomes 0.
template <class To, class From>
constexpr Value<To> cast(Value<From> x) {
  if constexpr (__is_same(To, bool)) {
    return x != From{};
  } else if constexpr (kIsFloat<To> == kIsFloat<From>) {
    return {x.builder, x.index};
  } else if constexpr (kIsFloat<To>) {
    return x.builder->template emit<To>(__is_same(From, uint32_t) ? Op::kToFloatU : Op::kToFloat, x.index);
  } else {
    return x.builder->template emit<To>(__is_same(To, uint32_t) ? Op::kToIntU : Op::kToInt, x.index);
  }
}

/// Keeps the bits, but for a float NaN, which reads as 0x7fc00000.
template <detail::Number To, detail::Number From>
constexpr Value<To> bit_cast(Value<From> x) {
  if constexpr (kIsFloat<From>) {
    return x.builder->template emit<To>(Op::kBits, x.index);
  } else {
    return {x.builder, x.index};
  }
}

template <detail::Number T>
constexpr Accumulator<T> running_sum(Value<T> x) {
  return detail::running(x, detail::by_type<T>(Op::kFAdd, Op::kAdd, Op::kAdd));
}

template <detail::Number T>
constexpr Accumulator<T> running_product(Value<T> x) {
  return detail::running(x, detail::by_type<T>(Op::kFMul, Op::kMul, Op::kMul));
}

template <detail::Any T>
constexpr Accumulator<T> running_max(Value<T> x) {
  return detail::running(x, detail::by_type<T>(Op::kFMax, Op::kMax, Op::kMaxU));
}

template <detail::Any T>
constexpr Accumulator<T> running_min(Value<T> x) {
  return detail::running(x, detail::by_type<T>(Op::kFMin, Op::kMin, Op::kMinU));
}

template <detail::Bitwise T>
constexpr Accumulator<T> running_and(Value<T> x) {
  return detail::running(x, Op::kAnd);
}

template <detail::Bitwise T>
constexpr Accumulator<T> running_or(Value<T> x) {
  return detail::running(x, Op::kOr);
}

template <detail::Bitwise T>
constexpr Accumulator<T> running_xor(Value<T> x) {
  return detail::running(x, Op::kXor);
}

/// Folds an accumulator's lanes into one number for the row, once its loop has ended.
template <class T>
constexpr Value<T> reduce(Accumulator<T> x) {
  return x.lanes.builder->template emit<T>(Op::kReduce, x.lanes.index);
}

/// Within each register, lane i takes lane i - by, wrapping. Lanes past the tile's edge give 0.
template <class T>
constexpr Value<T> rotate(Value<T> x, uint16_t by) {
  return x.builder->template emit<T>(Op::kRotate, x.index, by, by / 256U);
}

/// Within each register, every lane takes this one.
template <class T>
constexpr Value<T> broadcast(Value<T> x, uint16_t lane) {
  return x.builder->template emit<T>(Op::kBroadcast, x.index, lane, lane / 256U);
}

}  // namespace systole::hal::vpu
