#include <algorithm>
#include <systole/ptx/arithmetic/families.hpp>
#include <systole/ptx/arithmetic/lane_functions.hpp>

namespace systole::ptx::arithmetic {
namespace {

std::uint64_t logic_lane(Lane& lane) { return combine_bits(lane.mode.operation, lane.a, lane.b); }

void predicate_logic(const Instruction& instruction, const Lanes& lanes) {
  const LaneMask a = *lanes.at<LaneMask>(instruction.inputs.front());
  const LaneMask b = *lanes.at<LaneMask>(instruction.inputs.back());
  write_predicate(lanes, instruction.outputs[0], combine_bits(mode_of(instruction).operation, a, b));
}

std::uint64_t cnot_lane(Lane& lane) { return extend(lane.a, lane.mode.type) == 0 ? 1 : 0; }

/// The variant is the truth table.
std::uint64_t lop3_lane(Lane& lane) {
  const std::uint32_t result = look_up_bits(lane.mode.variant, static_cast<std::uint32_t>(lane.a),
                                            static_cast<std::uint32_t>(lane.b), static_cast<std::uint32_t>(lane.c));
  lane.second_output = combine_bits<std::uint64_t>(lane.mode.operation, result != 0 ? 1 : 0, lane.d) != 0;
  return result;
}

std::uint64_t shift_lane(Lane& lane) {
  const Int128 a = extend(lane.a, lane.mode.type);
  const std::uint64_t count = std::min<std::uint64_t>(lane.b, 64);
  return wrap(lane.mode.operation == Operation::kShiftLeft ? a << count : a >> count);
}

std::uint64_t funnel_lane(Lane& lane) {
  const std::uint64_t count = lane.mode.has(kClamp) ? std::min<std::uint64_t>(lane.c, 32) : lane.c % 32;
  return (lane.b << 32U | lane.a) >> (lane.mode.operation == Operation::kShiftLeft ? 32 - count : count);
}

/// For each of prmt's modes, the selectors that the last two bits of c stand for.
constexpr std::array<std::array<std::uint32_t, 4>, 6> kPermutations{{
    {0x3210, 0x4321, 0x5432, 0x6543},
    {0x5670, 0x6701, 0x7012, 0x0123},
    {0x0000, 0x1111, 0x2222, 0x3333},
    {0x3210, 0x3211, 0x3222, 0x3333},
    {0x0000, 0x1110, 0x2210, 0x3210},
    {0x1010, 0x3232, 0x1010, 0x3232},
}};

std::uint64_t permute_lane(Lane& lane) {
  const std::size_t mode = lane.mode.variant;
  return permute_bytes(
      static_cast<std::uint32_t>(lane.a), static_cast<std::uint32_t>(lane.b),
      mode < kPermutations.size() ? kPermutations[mode][lane.c % 4] : static_cast<std::uint32_t>(lane.c));
}

Cost cost_by_words(Type type) { return bits_of(type) == 64 ? Cost{Pipe::kInteger, 2} : Cost{}; }

}  // namespace

Instruction decode_logic(Decoder& decoder, Operation operation) {
  const Type type = decoder.take_type({kPred, kB16, kB32, kB64});
  const Mode mode{.type = type, .operation = operation};
  const Execute execute = type == kPred ? predicate_logic : each_lane<logic_lane>;
  Instruction instruction = operation == Operation::kNot
                                ? build(decoder, execute, mode, cost_by_words(type), type, {type})
                                : build(decoder, execute, mode, cost_by_words(type), type, {type, type});
  instruction.idiom = operation == Operation::kOr ? Idiom::kOr : Idiom::kLogic;
  return instruction;
}

Instruction decode_cnot(Decoder& decoder, Operation /*operation*/) {
  const Type type = decoder.take_type({kB16, kB32, kB64});
  return build(decoder, each_lane<cnot_lane>, {.type = type}, {Pipe::kInteger, 2, 1, 3}, type, {type});
}

Instruction decode_lop3(Decoder& decoder, Operation /*operation*/) {
  decoder.take_type({kB32});
  const std::optional<std::size_t> combines = decoder.take_one_of({"and", "or"});
  const std::int64_t table = decoder.immediate(4);
  if (table < 0 || table > 255) {
    decoder.refuse("its truth table must be from 0 to 255");
  }
  const Mode mode{.operation = combines == 0U ? Operation::kAnd : Operation::kOr,
                  .variant = static_cast<std::uint8_t>(table)};
  Instruction instruction = build(decoder, each_lane<lop3_lane>, mode, {}, kB32, {kB32, kB32, kB32});
  if (combines) {
    instruction.inputs.push_back(decoder.input(5, kPred));
    if (!add_second_output(decoder, instruction)) {
      decoder.refuse("with .and or .or its result is written d|p");
    }
  }
  return instruction;
}

Instruction decode_shift(Decoder& decoder, Operation operation) {
  const bool left = operation == Operation::kShiftLeft;
  const Type type = left ? decoder.take_type({kB16, kB32, kB64})
                         : decoder.take_type({kB16, kB32, kB64, kU16, kU32, kU64, kS16, kS32, kS64});
  Instruction instruction = build(decoder, each_lane<shift_lane>, {.type = type, .operation = operation},
                                  cost_by_words(type), type, {type, kU32});
  if (left && type != kB16) {
    instruction.idiom = Idiom::kShiftLeft;
  }
  return instruction;
}

Instruction decode_funnel_shift(Decoder& decoder, Operation /*operation*/) {
  Mode mode{.type = decoder.take_type({kB32}),
            .operation = require_one_of(decoder, {"l", "r"}) == 0 ? Operation::kShiftLeft : Operation::kShiftRight};
  require_clamp_or_wrap(decoder, mode);
  return build(decoder, each_lane<funnel_lane>, mode, {}, kB32, {kB32, kB32, kU32});
}

Instruction decode_permute(Decoder& decoder, Operation /*operation*/) {
  const std::size_t which =
      decoder.take_one_of({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"}).value_or(kPermutations.size());
  const Mode mode{.type = decoder.take_type({kB32}), .variant = static_cast<std::uint8_t>(which)};
  return build(decoder, each_lane<permute_lane>, mode, {}, kB32, {kB32, kB32, kB32});
}

}  // namespace systole::ptx::arithmetic
