#include <systole/common/errors.hpp>
#include <systole/compiler/stablehlo/numbers/number.hpp>

namespace systole::compiler::stablehlo {
namespace {

constexpr Element kWord{DataType::kU32, 32};
constexpr Element kTwoWords{DataType::kU64, 64};

Lanes upper_word_of_product(const Lanes& a, const Lanes& b) {
  if (a.known() == 1.0 || b.known() == 1.0) {
    return {DataType::kU32, 0};
  }
  const Lanes first = (a >> 16) * (b & 0xffff) + ((a & 0xffff) * (b & 0xffff) >> 16);
  const Lanes second = (a & 0xffff) * (b >> 16) + (first & 0xffff);
  return (a >> 16) * (b >> 16) + (first >> 16) + (second >> 16);
}

Lanes is_negative(const Number& x) { return compare(ScalarOp::kLt, x, Number::constant(x.element, 0)); }
Number negated_if(const Lanes& condition, const Number& x) { return choose(condition, compute(ScalarOp::kNeg, x), x); }

/// Lanes shift everything out for counts of 32 or more, which those that wrap below 0 are too.
Number long_shift(ScalarOp op, const Number& a, const Number& b) {
  const Lanes n = where(equal(*b.high, 0), least(b.low, 64), 64);
  if (op == ScalarOp::kShl) {
    return {a.element, a.low << n, *a.high << n | a.low >> (32 - n) | a.low << (n - 32)};
  }
  const Lanes fill =
      a.element.is_signed() ? (a.high->to(DataType::kI32) >> 31).to(DataType::kU32) : Lanes(DataType::kU32, 0);
  const Lanes high = *a.high ^ fill;
  return {a.element, ((a.low ^ fill) >> n | high << (32 - n) | high >> (n - 32)) ^ fill, (high >> n) ^ fill};
}

/// A bit at a time.
Number long_division(ScalarOp op, const Number& a, const Number& b) {
  const Number divisor = converted(compute(ScalarOp::kAbs, b), kTwoWords);
  Number quotient = converted(compute(ScalarOp::kAbs, a), kTwoWords);
  Number rest = Number::constant(kTwoWords, 0);
  for (int i = 0; i < 64; ++i) {
    const Number doubled{kTwoWords, rest.low << 1 | *quotient.high >> 31, *rest.high << 1 | rest.low >> 31};
    const Lanes fits = compare(ScalarOp::kLe, divisor, doubled);  // The rest is less than 2^i, so no bit is lost.
    rest = choose(fits, compute(ScalarOp::kSub, doubled, divisor), doubled);
    quotient = {kTwoWords, quotient.low << 1 | fits.to(DataType::kU32), *quotient.high << 1 | quotient.low >> 31};
  }
  const Lanes opposed = (is_negative(a) ^ is_negative(b)) & unequal(b.low | *b.high, 0);
  return converted(op == ScalarOp::kDiv ? negated_if(opposed, quotient) : negated_if(is_negative(a), rest), a.element);
}

Number long_arithmetic(ScalarOp op, const Number& a, const Number& b) {
  switch (op) {
    case ScalarOp::kAdd: {
      const Lanes sum = a.low + b.low;
      return {a.element, sum, *a.high + *b.high + (sum < a.low).to(DataType::kU32)};
    }
    case ScalarOp::kSub:
      return {a.element, a.low - b.low, *a.high - *b.high - (a.low < b.low).to(DataType::kU32)};
    case ScalarOp::kMul:
      return {a.element, a.low * b.low, upper_word_of_product(a.low, b.low) + a.low * *b.high + *a.high * b.low};
    case ScalarOp::kMax:
      return choose(compare(ScalarOp::kLt, a, b), b, a);
    case ScalarOp::kMin:
      return choose(compare(ScalarOp::kLt, a, b), a, b);
    case ScalarOp::kShl:
    case ScalarOp::kShr:
      return long_shift(op, a, b);
    case ScalarOp::kDiv:
    case ScalarOp::kRem:
      if (a.high->known() != 0.0 || b.high->known() != 0.0 || b.low.known().value_or(0) == 0) {
        return long_division(op, a, b);
      }
      return {a.element, lanes_of(op, a.low, b.low), a.high};
    default:
      return {a.element, lanes_of(op, a.low, b.low), lanes_of(op, *a.high, *b.high)};
  }
}

/// By squaring. A negative exponent leaves a fraction, and so 0, of all bases but 1 and -1.
Number integer_power(const Number& base, const Number& exponent) {
  const Number one = Number::constant(base.element, 1);
  const Number pattern = converted(pattern_of(exponent), kTwoWords);
  Number result = one;
  Number square = base;
  for (unsigned bit = 0; bit < base.element.bits; ++bit) {
    const Lanes is_set = unequal((bit < 32 ? pattern.low : *pattern.high) >> bit % 32 & 1, 0);
    result = choose(is_set, compute(ScalarOp::kMul, result, square), result);
    square = compute(ScalarOp::kMul, square, square);
  }
  const Lanes vanishes = is_negative(exponent) & compare(ScalarOp::kNe, compute(ScalarOp::kAbs, base), one);
  return choose(vanishes, Number::constant(base.element, 0), result);
}

void require_one_type(const Number& a, const Number& b) {
  if (a.element != b.element) {
    throw InputError("its operands' types differ");
  }
}

}  // namespace

Number Number::constant(Element element, std::int32_t value) {
  return converted(of(Lanes(DataType::kI32, value)), element);
}

Number compute(ScalarOp op, const Number& a) {
  if (a.element.is_native() || a.element.is_float()) {
    return {a.element, lanes_of(op, a.low)};
  }
  if (op == ScalarOp::kNeg) {
    return compute(ScalarOp::kSub, Number::constant(a.element, 0), a);
  }
  if (op == ScalarOp::kAbs) {
    return a.element.is_signed() ? negated_if(is_negative(a), a) : a;
  }
  const Lanes low = lanes_of(op, converted(pattern_of(a), kWord).low);
  if (!a.high) {
    return converted(Number::of(op == ScalarOp::kClz ? low - (32 - a.element.bits) : low), a.element);
  }
  const Lanes high = lanes_of(op, *a.high);
  return converted(Number::of(op == ScalarOp::kClz ? where(equal(high, 32), high + low, high) : high + low), a.element);
}

Number compute(ScalarOp op, const Number& a, const Number& b) {
  require_one_type(a, b);
  if (op == ScalarOp::kPow && !a.element.is_float()) {
    return integer_power(a, b);
  }
  if (a.high) {
    return long_arithmetic(op, a, b);
  }
  return converted(Number::of(lanes_of(op, a.low, b.low)), a.element);
}

Lanes compare(ScalarOp op, const Number& a, const Number& b) {
  require_one_type(a, b);
  Lanes low = lanes_of(op, a.low, b.low);
  if (!a.high) {
    return low;
  }
  const DataType upper = a.element.is_signed() ? DataType::kI32 : DataType::kU32;
  return where(equal(*a.high, *b.high), low, lanes_of(op, a.high->to(upper), b.high->to(upper)));
}

Number choose(const Lanes& condition, const Number& then, const Number& otherwise) {
  require_one_type(then, otherwise);
  return {then.element, where(condition, then.low, otherwise.low),
          then.high ? std::optional(where(condition, *then.high, *otherwise.high)) : std::nullopt};
}

Number upper_product(const Number& a, const Number& b) {
  require_one_type(a, b);
  if (a.high || a.element.is_float()) {
    throw InputError("it is supported only for integers of up to 32 bits");
  }
  const Element wide = Element::integer(64, a.element.is_signed());
  const Number product = compute(ScalarOp::kMul, converted(a, wide), converted(b, wide));
  const Number width = Number::constant(wide, static_cast<std::int32_t>(a.element.bits));
  return converted(compute(ScalarOp::kShr, product, width), a.element);
}

}  // namespace systole::compiler::stablehlo
