#include <algorithm>
#include <systole/ptx/arithmetic/families.hpp>

namespace systole::ptx::arithmetic {
namespace {

/// Which part of a product an instruction keeps.
enum Part : std::uint8_t { kLowPart, kHighPart, kWholeProduct };

Type take_integer_type(Decoder& decoder) { return decoder.take_type({kU16, kU32, kU64, kS16, kS32, kS64}); }

std::uint64_t saturated_if_asked(Int128 value, Mode mode) {
  return wrap(mode.has(kSaturate) ? saturate(value, 32, true) : value);
}

std::uint64_t integer_lane(Lane& lane) {
  const Mode mode = lane.mode;
  const Int128 a = extend(lane.a, mode.type);
  const Int128 b = extend(lane.b, mode.type);
  switch (mode.operation) {
    case Operation::kAdd:
      return saturated_if_asked(a + b, mode);
    case Operation::kSubtract:
      return saturated_if_asked(a - b, mode);
    case Operation::kDivide:
      return b == 0 ? ~0ULL : wrap(a / b);
    case Operation::kRemainder:
      return b == 0 ? ~0ULL : wrap(a % b);
    case Operation::kAbsolute:
      return wrap(std::max(a, -a));
    case Operation::kNegate:
      return wrap(-a);
    case Operation::kDistance:
      return lane.c + wrap(std::max(a - b, b - a));
    default:
      const Int128 chosen = mode.operation == Operation::kMinimum ? std::min(a, b) : std::max(a, b);
      return mode.has(kRelu) && chosen < 0 ? 0 : wrap(chosen);
  }
}

std::uint64_t part_of_product(const Lane& lane) {
  const Type type = lane.mode.type;
  const Uint128 whole = static_cast<Uint128>(extend(lane.a, type)) * static_cast<Uint128>(extend(lane.b, type));
  return static_cast<std::uint64_t>(lane.mode.variant == kHighPart ? whole >> bits_of(type) : whole);
}

std::uint64_t product_lane(Lane& lane) {
  const std::uint64_t part = part_of_product(lane);
  return lane.mode.has(kSaturate) ? saturated_if_asked(extend(part, kS32) + extend(lane.c, kS32), lane.mode)
                                  : part + lane.c;
}

std::uint64_t product24_lane(Lane& lane) {
  const bool with_sign = is_signed(lane.mode.type);
  const Int128 whole = extend(lane.a, 24, with_sign) * extend(lane.b, 24, with_sign);
  return saturated_if_asked((lane.mode.variant == kHighPart ? whole >> 16U : whole) + extend(lane.c, kS32), lane.mode);
}

std::uint64_t add_carrying(Lane& lane, std::uint64_t a, std::uint64_t b, std::uint64_t carry) {
  const unsigned bits = bits_of(lane.mode.type);
  const Int128 total = extend(a, bits, false) + extend(b, bits, false) + carry;
  lane.second_output = total >> bits != 0;
  return wrap(total);
}

/// As in ptxas's code, a difference is a + ~b + carry, so the flag is set when nothing was borrowed.
std::uint64_t carried_sum_lane(Lane& lane) {
  return add_carrying(lane, lane.a, lane.mode.operation == Operation::kAdd ? lane.b : ~lane.b, lane.c);
}

std::uint64_t carried_product_lane(Lane& lane) { return add_carrying(lane, part_of_product(lane), lane.c, lane.d); }

/// The variant is the first byte of b that takes part.
template <unsigned kTerms>
std::uint64_t dot_lane(Lane& lane) {
  constexpr unsigned kBits = 32 / kTerms;
  Int128 total = lane.c;
  for (unsigned i = 0; i < kTerms; ++i) {
    total += extend(lane.a >> (kBits * i), kBits, is_signed(lane.mode.source)) *
             extend(lane.b >> (8 * (lane.mode.variant + i)), 8, is_signed(lane.mode.second_source));
  }
  return wrap(total);
}

Cost sum_cost(Type type) { return bits_of(type) == 64 ? Cost{Pipe::kInteger, 2, 0, 2} : Cost{}; }

Cost product_cost(Mode mode) {
  if (bits_of(mode.type) == 64) {
    return mode.variant == kHighPart ? Cost{Pipe::kMultiply, 4, 3, 5} : Cost{Pipe::kMultiply, 3, 1, 3};
  }
  return bits_of(mode.type) == 16 && mode.variant != kLowPart ? Cost{Pipe::kMultiply, 1, 2, 2} : Cost{Pipe::kMultiply};
}

/// A constant's reciprocal is worked out once, ahead of any loop, which leaves a product and its corrections.
Cost integer_division_cost(Type type, bool by_constant) {
  if (bits_of(type) == 64) {
    return is_signed(type) ? Cost{Pipe::kSpecial, 3, 83, 50} : Cost{Pipe::kSpecial, 3, 67, 45};
  }
  if (by_constant) {
    return is_signed(type) ? Cost{Pipe::kMultiply, 2, 8, 8} : Cost{Pipe::kMultiply, 2, 5, 6};
  }
  return is_signed(type) ? Cost{Pipe::kSpecial, 3, 22, 18} : Cost{Pipe::kSpecial, 3, 15, 15};
}

void add_carry_operands(Decoder& decoder, Instruction& instruction, bool reads, bool writes) {
  if (!reads && !writes) {
    return;
  }
  const bool subtracts = mode_of(instruction).operation == Operation::kSubtract;
  instruction.inputs.push_back(reads ? decoder.carry()
                                     : decoder.constant(Width::kPredicate, subtracts ? kAllLanes : 0));
  if (writes) {
    instruction.outputs.push_back(decoder.carry());
  }
}

Instruction carried_sum(Decoder& decoder, Operation operation, bool reads, bool writes) {
  const Type type = decoder.take_type({kU32, kS32, kU64, kS64});
  Instruction instruction = build(decoder, each_lane<carried_sum_lane>, {.type = type, .operation = operation},
                                  sum_cost(type), type, {type, type});
  add_carry_operands(decoder, instruction, reads, writes);
  return instruction;
}

Instruction carried_product(Decoder& decoder, bool reads, bool writes) {
  const Type type = decoder.take_type({kU32, kS32, kU64, kS64});
  const Mode mode{.type = type, .variant = require_one_of(decoder, {"lo", "hi"})};
  Instruction instruction =
      build(decoder, each_lane<carried_product_lane>, mode, product_cost(mode), type, {type, type, type});
  add_carry_operands(decoder, instruction, reads, writes);
  return instruction;
}

Instruction multiply(Decoder& decoder, Execute execute, Mode mode, Cost cost, Type result) {
  if (mode.operation == Operation::kMultiply) {
    return build(decoder, execute, mode, cost, result, {mode.type, mode.type});
  }
  if (mode.type == kS32 && mode.variant == kHighPart) {
    mode.take(decoder, "sat", kSaturate);
  }
  return build(decoder, execute, mode, cost, result, {mode.type, mode.type, result});
}

Instruction dot_product(Decoder& decoder, Execute execute, std::uint8_t first_byte) {
  const Mode mode{.source = decoder.take_type({kU32, kS32}),
                  .second_source = decoder.take_type({kU32, kS32}),
                  .variant = first_byte};
  return build(decoder, execute, mode, {Pipe::kMultiply}, kU32, {kU32, kU32, kU32});
}

}  // namespace

Instruction decode_integer_sum(Decoder& decoder, Operation operation) {
  if (decoder.take("cc")) {
    return carried_sum(decoder, operation, false, true);
  }
  const bool adds = operation == Operation::kAdd;
  const Type type =
      adds ? decoder.take_type({kU16, kU32, kU64, kS16, kS32, kS64, kU16x2, kS16x2}) : take_integer_type(decoder);
  Mode mode{.type = type, .operation = operation};
  if (is_pair(type)) {
    decoder.needs(90);
  }
  const bool saturates = type == kS32 && mode.take(decoder, "sat", kSaturate);
  Instruction instruction = build(decoder, each_lane<each_element<integer_lane>>, mode,
                                  saturates ? Cost{Pipe::kInteger, 4, 1, 4} : sum_cost(type), type, {type, type});
  if (!saturates && bits_of(element_of(type)) >= 32) {
    instruction.idiom = adds ? Idiom::kAdd : Idiom::kSubtract;
  }
  return instruction;
}

Instruction decode_sum_with_carry(Decoder& decoder, Operation operation) {
  return carried_sum(decoder, operation, true, decoder.take("cc"));
}

Instruction decode_product_with_carry(Decoder& decoder, Operation /*operation*/) {
  return carried_product(decoder, true, decoder.take("cc"));
}

Instruction decode_integer_product(Decoder& decoder, Operation operation) {
  if (operation == Operation::kMultiplyAdd && decoder.take("cc")) {
    return carried_product(decoder, false, true);
  }
  const Mode mode{.type = take_integer_type(decoder),
                  .operation = operation,
                  .variant = require_one_of(decoder, {"lo", "hi", "wide"})};
  Type result = mode.type;
  if (mode.variant == kWholeProduct) {
    if (bits_of(mode.type) == 64) {
      decoder.refuse(".wide takes 16- or 32-bit integers; use .lo and .hi");
    }
    result = bits_of(mode.type) == 16 ? kU32 : kU64;
  }
  Instruction instruction = multiply(decoder, each_lane<product_lane>, mode, product_cost(mode), result);
  if (operation == Operation::kMultiply && mode.variant != kHighPart) {
    instruction.idiom = Idiom::kMultiply;
  }
  return instruction;
}

Instruction decode_product24(Decoder& decoder, Operation operation) {
  const Mode mode{.type = decoder.take_type({kU32, kS32}),
                  .operation = operation,
                  .variant = require_one_of(decoder, {"lo", "hi"})};
  const Cost cost = mode.variant == kHighPart ? Cost{Pipe::kMultiply, 1, 4, 4} : Cost{Pipe::kMultiply, 1, 2, 2};
  return multiply(decoder, each_lane<product24_lane>, mode, cost, mode.type);
}

Instruction decode_integer_division(Decoder& decoder, Operation operation) {
  const Type type = take_integer_type(decoder);
  Instruction instruction =
      build(decoder, each_lane<integer_lane>, {.type = type, .operation = operation}, {}, type, {type, type});
  instruction.cost = integer_division_cost(type, instruction.inputs[1].constant);
  return instruction;
}

Instruction decode_integer_sign(Decoder& decoder, Operation operation) {
  const Type type = decoder.take_type({kS16, kS32, kS64});
  const Cost cost = type == kS64 && operation == Operation::kAbsolute ? Cost{Pipe::kInteger, 5, 0, 3} : sum_cost(type);
  return build(decoder, each_lane<integer_lane>, {.type = type, .operation = operation}, cost, type, {type});
}

Instruction decode_integer_extremum(Decoder& decoder, Operation operation) {
  const Type type = decoder.take_type({kU16, kU32, kU64, kS16, kS32, kS64, kU16x2, kS16x2});
  Mode mode{.type = type, .operation = operation};
  if (((type == kS32 || type == kS16x2) && mode.take(decoder, "relu", kRelu)) || is_pair(type)) {
    decoder.needs(90);
  }
  const Cost cost = bits_of(type) == 64 ? Cost{Pipe::kInteger, 4, 0, 3} : Cost{};
  return build(decoder, each_lane<each_element<integer_lane>>, mode, cost, type, {type, type});
}

Instruction decode_distance(Decoder& decoder, Operation operation) {
  const Type type = take_integer_type(decoder);
  const Cost cost = bits_of(type) == 64 ? Cost{Pipe::kInteger, 10, 0, 5} : Cost{};
  return build(decoder, each_lane<integer_lane>, {.type = type, .operation = operation}, cost, type,
               {type, type, type});
}

Instruction decode_dp2a(Decoder& decoder, Operation /*operation*/) {
  return dot_product(decoder, each_lane<dot_lane<2>>, require_one_of(decoder, {"lo", "hi"}) == kHighPart ? 2 : 0);
}

Instruction decode_dp4a(Decoder& decoder, Operation /*operation*/) {
  return dot_product(decoder, each_lane<dot_lane<4>>, 0);
}

}  // namespace systole::ptx::arithmetic
