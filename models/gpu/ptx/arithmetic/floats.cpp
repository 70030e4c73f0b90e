#include <algorithm>
#include <systole/ptx/arithmetic/families.hpp>
#include <systole/ptx/arithmetic/real.hpp>

namespace systole::ptx::arithmetic {
namespace {

/// What a tensor copy fills in beyond a tensor's edge, in either 16-bit format.
constexpr std::uint64_t kOutOfBoundsNan = 0x7ff7;

Real exact_result(const Lane& lane, Format format) {
  const Mode mode = lane.mode;
  const Real a = real_of(lane.a, format, mode.has(kFlush));
  const Real b =
      real_of(lane.b ^ (mode.operation == Operation::kSubtract ? format.sign() : 0), format, mode.has(kFlush));
  switch (mode.operation) {
    case Operation::kMultiply:
      return product(a, b);
    case Operation::kMultiplyAdd:
      return sum(product(a, b), real_of(lane.c, format, mode.has(kFlush)), mode.rounding);
    case Operation::kDivide:
      return quotient(a, b);
    case Operation::kReciprocal:
      return quotient(real_of(1), a);
    case Operation::kRoot:
      return root(a);
    default:
      return sum(a, b, mode.rounding);
  }
}

/// Only f64 instructions hand a NaN's payload on. PTX does not say which of several.
std::uint64_t nan_from(const Lane& lane, Format format) {
  if (lane.mode.type == kF64) {
    for (const std::uint64_t input : {lane.b, lane.c, lane.a}) {
      if (format.is_nan(input)) {
        return input | kQuietBit;
      }
    }
  }
  return format.nan();
}

std::uint64_t float_lane(Lane& lane) {
  const Format format = float_format(lane.mode.type);
  if (lane.mode.has(kOutOfBounds) &&
      (format.magnitude(lane.a) == kOutOfBoundsNan || format.magnitude(lane.b) == kOutOfBoundsNan)) {
    return 0;
  }
  const std::uint64_t result = rounded(exact_result(lane, format), format, lane.mode);
  return format.is_nan(result) ? nan_from(lane, format) : result;
}

std::uint64_t float_sign_lane(Lane& lane) {
  const Format format = float_format(lane.mode.type);
  if (format.is_nan(lane.a)) {
    return nan_from(lane, format);
  }
  const std::uint64_t a = lane.mode.has(kFlush) ? format.flushed(lane.a) : lane.a;
  return lane.mode.operation == Operation::kNegate ? a ^ format.sign() : format.magnitude(a);
}

std::uint64_t float_extremum_lane(Lane& lane) {
  const Mode mode = lane.mode;
  const Format format = float_format(mode.type);
  const auto prepared = [&](std::uint64_t bits) {
    bits = mode.has(kFlush) ? format.flushed(bits) : bits;
    return mode.has(kXorSign) ? format.magnitude(bits) : bits;
  };
  const std::uint64_t a = prepared(lane.a);
  const std::uint64_t b = prepared(lane.b);
  const bool a_is_nan = format.is_nan(a);
  const bool b_is_nan = format.is_nan(b);
  if (mode.has(kKeepNan) ? a_is_nan || b_is_nan : a_is_nan && b_is_nan) {
    return nan_from(lane, format);
  }
  const bool a_wins = (format.rank(a) < format.rank(b)) == (mode.operation == Operation::kMinimum);
  const std::uint64_t chosen = b_is_nan || (!a_is_nan && a_wins) ? a : b;
  return mode.has(kXorSign) ? chosen | ((lane.a ^ lane.b) & format.sign()) : chosen;
}

std::uint64_t copysign_lane(Lane& lane) {
  const Format format = float_format(lane.mode.type);
  return (lane.a & format.sign()) | format.magnitude(lane.b);
}

/// Takes the type, and .ftz if the type has it.
Mode take_float_mode(Decoder& decoder, Operation operation) {
  Mode mode{.type = decoder.take_type({kF16, kF16x2, kBf16, kBf16x2, kF32, kF64}), .operation = operation};
  if (mode.type == kF32 || element_of(mode.type) == kF16) {
    mode.take(decoder, "ftz", kFlush);
  }
  return mode;
}

bool is_half(Type type) { return type != kF32 && type != kF64; }

Cost one_float_operation(Type type) {
  if (is_half(type)) {
    return {Pipe::kHalf};
  }
  return {type == kF64 ? Pipe::kDouble : Pipe::kFloat};
}

void take_half_fma_modifiers(Decoder& decoder, Mode& mode) {
  if (!mode.has(kFlush) && mode.take(decoder, "oob", kOutOfBounds)) {
    decoder.needs(90);
  }
  if ((!mode.has(kSaturate) && mode.take(decoder, "relu", kRelu)) || element_of(mode.type) == kBf16) {
    decoder.needs(80);
  }
}

/// The paths that ordinary numbers take through ptxas's routines.
Cost float_division_cost(Mode mode) {
  const bool nearest = mode.rounding == Rounding::kNearestEven;
  if (mode.type == kF64) {
    const std::uint16_t steps = mode.operation == Operation::kReciprocal ? 5 : 8;
    return nearest ? Cost{Pipe::kDouble, steps, 6, 10} : Cost{Pipe::kDouble, 10, 30, 25};
  }
  if (!nearest) {
    return {Pipe::kSpecial, 1, 30, 20};
  }
  return mode.operation == Operation::kDivide ? Cost{Pipe::kSpecial, 2, 6, 7} : Cost{Pipe::kSpecial, 1, 7, 5};
}

}  // namespace

Instruction decode_float_arithmetic(Decoder& decoder, Operation operation) {
  Mode mode = take_float_mode(decoder, operation);
  const Type type = mode.type;
  if (type == kF32 && (decoder.take("f16") || decoder.take("bf16"))) {
    refuse_as_later(decoder, "mixed precision");
  }
  if (type == kF32 || element_of(type) == kF16) {
    mode.take(decoder, "sat", kSaturate);
  }
  const Execute execute = each_lane<each_element<float_lane>>;
  if (operation == Operation::kMultiplyAdd) {
    if (is_half(type)) {
      require_one_of(decoder, {"rn"});
      take_half_fma_modifiers(decoder, mode);
    } else {
      mode.rounding = Rounding{require_one_of(decoder, {"rn", "rz", "rm", "rp"})};
    }
    return build(decoder, execute, mode, one_float_operation(type), type, {type, type, type});
  }
  if (element_of(type) == kBf16) {
    decoder.needs(90);
  }
  const auto rounding = is_half(type) ? decoder.take_one_of({"rn"}) : decoder.take_one_of({"rn", "rz", "rm", "rp"});
  mode.rounding = static_cast<Rounding>(rounding.value_or(0));
  Instruction instruction = build(decoder, execute, mode, one_float_operation(type), type, {type, type});
  if (!rounding && !mode.has(kSaturate)) {
    instruction.idiom = operation == Operation::kMultiply ? Idiom::kFloatMultiply : Idiom::kFloatAdd;
  }
  return instruction;
}

Instruction decode_float_mad(Decoder& decoder, Operation operation) {
  Instruction instruction = decode_float_arithmetic(decoder, operation);
  if (is_half(mode_of(instruction).type)) {
    decoder.refuse("for halves it is called fma");
  }
  return instruction;
}

Instruction decode_float_division(Decoder& decoder, Operation operation) {
  const bool divides = operation == Operation::kDivide;
  if (std::ranges::any_of(decoder.modifiers(), [](auto name) { return name == "approx" || name == "full"; })) {
    return decode_approximation(decoder, operation);
  }
  Mode mode{.type = decoder.take_type({kF32, kF64}), .operation = operation};
  mode.rounding = Rounding{require_one_of(decoder, {"rn", "rz", "rm", "rp", "approx"})};
  const Type type = mode.type;
  if (type == kF32) {
    mode.take(decoder, "ftz", kFlush);
  }
  return divides ? build(decoder, each_lane<float_lane>, mode, float_division_cost(mode), type, {type, type})
                 : build(decoder, each_lane<float_lane>, mode, float_division_cost(mode), type, {type});
}

Instruction decode_float_sign(Decoder& decoder, Operation operation) {
  const Mode mode = take_float_mode(decoder, operation);
  if (element_of(mode.type) == kBf16) {
    decoder.needs(80);
  }
  Instruction instruction = build(decoder, each_lane<each_element<float_sign_lane>>, mode,
                                  one_float_operation(mode.type), mode.type, {mode.type});
  instruction.idiom = Idiom::kFloatSign;
  return instruction;
}

Instruction decode_float_extremum(Decoder& decoder, Operation operation) {
  Mode mode = take_float_mode(decoder, operation);
  const Type type = mode.type;
  if (type == kF32 && decoder.operands() == 4) {
    refuse_as_later(decoder, "a third input");
  }
  if ((type != kF64 && mode.take(decoder, "NaN", kKeepNan)) || is_half(type)) {
    decoder.needs(80);
  }
  if (type != kF64 && mode.take(decoder, "xorsign", kXorSign)) {
    require_one_of(decoder, {"abs"});
    decoder.needs(86);
  }
  return build(decoder, each_lane<each_element<float_extremum_lane>>, mode,
               type == kF64 ? Cost{Pipe::kDouble, 1, 4, 3} : Cost{}, type, {type, type});
}

Instruction decode_copysign(Decoder& decoder, Operation /*operation*/) {
  const Type type = decoder.take_type({kF32, kF64});
  return build(decoder, each_lane<copysign_lane>, {.type = type}, {}, type, {type, type});
}

}  // namespace systole::ptx::arithmetic
