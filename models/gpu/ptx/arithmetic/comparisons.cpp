#include <systole/ptx/arithmetic/families.hpp>
#include <systole/ptx/arithmetic/lane_functions.hpp>
#include <systole/ptx/arithmetic/real.hpp>

namespace systole::ptx::arithmetic {
namespace {

/// In the order of every list of relations below.
constexpr std::array<std::uint8_t, 14> kRelations{
    kEqual,
    kLess | kGreater,
    kLess,
    kLess | kEqual,
    kGreater,
    kGreater | kEqual,
    kUnordered | kEqual,
    kUnordered | kLess | kGreater,
    kUnordered | kLess,
    kUnordered | kLess | kEqual,
    kUnordered | kGreater,
    kUnordered | kGreater | kEqual,
    kLess | kEqual | kGreater,
    kUnordered,
};

Outcome outcome_of(std::uint64_t a, std::uint64_t b, Mode mode) {
  if (!is_float(mode.source)) {
    return order_of(extend(a, mode.source), extend(b, mode.source));
  }
  const Format format = float_format(mode.source);
  if (format.is_nan(a) || format.is_nan(b)) {
    return kUnordered;
  }
  const auto rank = [&](std::uint64_t bits) {
    const bool zero = mode.has(kFlush) ? format.is_tiny(bits) : format.magnitude(bits) == 0;
    return zero ? 0 : format.rank(bits);
  };
  return order_of(rank(a), rank(b));
}

/// For the element that starts at this bit. The variant is the relation.
bool relation_holds(const Lane& lane, unsigned bit) {
  return (outcome_of(lane.a >> bit, lane.b >> bit, lane.mode) & lane.mode.variant) != 0;
}

bool with_predicate(const Lane& lane, bool holds) {
  return combine_bits<std::uint64_t>(lane.mode.operation, holds ? 1 : 0, lane.c) != 0;
}

std::uint64_t setp_lane(Lane& lane) {
  const bool holds = relation_holds(lane, 0);
  lane.second_output = with_predicate(lane, is_pair(lane.mode.source) ? relation_holds(lane, 16) : !holds);
  return with_predicate(lane, holds) ? 1 : 0;
}

std::uint64_t set_lane(Lane& lane) {
  const std::uint64_t truth = is_float(lane.mode.type) ? float_format(lane.mode.type).one() : ~0ULL;
  const auto element = [&](unsigned bit) { return with_predicate(lane, relation_holds(lane, bit)) ? truth : 0; };
  return is_pair(lane.mode.source) ? element(16) << 16U | (element(0) & 0xffffU) : element(0);
}

std::uint64_t selp_lane(Lane& lane) { return lane.c != 0 ? lane.a : lane.b; }

std::uint64_t slct_lane(Lane& lane) {
  return (outcome_of(lane.c, 0, lane.mode) & (kGreater | kEqual)) != 0 ? lane.a : lane.b;
}

std::uint64_t testp_lane(Lane& lane) {
  const Format format = float_format(lane.mode.type);
  const std::uint64_t magnitude = format.magnitude(lane.a);
  const bool finite = magnitude < format.infinity();
  const bool nan = format.is_nan(lane.a);
  const bool subnormal = format.is_tiny(lane.a) && magnitude != 0;
  const std::array answers{finite, !finite && !nan, !nan, nan, finite && !subnormal, subnormal};
  return answers.at(lane.mode.variant) ? 1 : 0;
}

Type take_plain_type(Decoder& decoder) {
  return decoder.take_type({kB16, kB32, kB64, kU16, kU32, kU64, kS16, kS32, kS64, kF32, kF64});
}

Type take_compared_type(Decoder& decoder) {
  return decoder.take_type(
      {kB16, kB32, kB64, kU16, kU32, kU64, kS16, kS32, kS64, kF16, kF16x2, kBf16, kBf16x2, kF32, kF64});
}

Cost comparison_cost(Type type) {
  if (type == kF64) {
    return {Pipe::kDouble};
  }
  if (is_float(type) && type != kF32) {
    return {Pipe::kHalf};
  }
  return bits_of(type) == 64 ? Cost{Pipe::kInteger, 2, 0, 2} : Cost{};
}

Instruction comparison(Decoder& decoder, Execute execute, Type result, Type source) {
  Mode mode{.type = result, .source = source, .variant = take_relation(decoder, source)};
  if (element_of(source) == kBf16 || element_of(result) == kBf16) {
    decoder.needs(90);
  } else if (source == kF32 || element_of(source) == kF16) {
    mode.take(decoder, "ftz", kFlush);
  }
  const std::optional<std::size_t> combines = decoder.take_one_of({"and", "or", "xor"});
  if (!combines) {
    return build(decoder, execute, mode, comparison_cost(source), result, {source, source});
  }
  mode.operation = std::array{Operation::kAnd, Operation::kOr, Operation::kXor}.at(*combines);
  return build(decoder, execute, mode, comparison_cost(source), result, {source, source, kPred});
}

bool can_set(Type result, Type source) {
  const bool word = result == kU32 || result == kS32;
  if (is_pair(source) || is_pair(result)) {
    return word || result == source;
  }
  if (result == kF16 || result == kBf16) {
    return source != kBf16 || result == kBf16;
  }
  return word || (result == kF32) != (source == kF16 || source == kBf16);
}

}  // namespace

std::uint8_t take_relation(Decoder& decoder, Type type) {
  if (is_float(type)) {
    return kRelations.at(require_one_of(
        decoder, {"eq", "ne", "lt", "le", "gt", "ge", "equ", "neu", "ltu", "leu", "gtu", "geu", "num", "nan"}));
  }
  if (type < kU4) {
    return kRelations.at(require_one_of(decoder, {"eq", "ne"}));
  }
  if (!is_signed(type)) {
    if (const std::optional<std::size_t> index = decoder.take_one_of({"lo", "ls", "hi", "hs"})) {
      return kRelations.at(2 + *index);
    }
  }
  return kRelations.at(require_one_of(decoder, {"eq", "ne", "lt", "le", "gt", "ge"}));
}

Instruction decode_setp(Decoder& decoder, Operation /*operation*/) {
  const Type type = take_compared_type(decoder);
  Instruction instruction = comparison(decoder, each_lane<setp_lane>, kPred, type);
  if (type != kF16 && type != kBf16 && add_second_output(decoder, instruction)) {
    instruction.cost.count = static_cast<std::uint16_t>(instruction.cost.count * (is_pair(type) ? 1 : 2));
  } else if (instruction.inputs.size() == 2) {
    instruction.idiom = Idiom::kCompare;
  }
  return instruction;
}

Instruction decode_set(Decoder& decoder, Operation /*operation*/) {
  const Type result = decoder.take_type({kU16, kU32, kS16, kS32, kF16, kF16x2, kBf16, kBf16x2, kF32});
  const Type source = take_compared_type(decoder);
  if (!can_set(result, source)) {
    decoder.refuse("PTX has no set between these types; a .u32 result goes with any");
  }
  Instruction instruction = comparison(decoder, each_lane<set_lane>, result, source);
  if (result != source && !is_pair(source)) {
    ++instruction.cost.others;
    ++instruction.cost.depth;
  }
  return instruction;
}

Instruction decode_selp(Decoder& decoder, Operation /*operation*/) {
  const Type type = take_plain_type(decoder);
  return build(decoder, each_lane<selp_lane>, {.type = type}, bits_of(type) == 64 ? Cost{Pipe::kInteger, 2} : Cost{},
               type, {type, type, kPred});
}

Instruction decode_slct(Decoder& decoder, Operation /*operation*/) {
  Mode mode{.type = take_plain_type(decoder), .source = decoder.take_type({kS32, kF32})};
  if (mode.source == kF32) {
    mode.take(decoder, "ftz", kFlush);
  }
  const Cost cost = bits_of(mode.type) == 64 ? Cost{Pipe::kInteger, 3, 0, 2} : Cost{Pipe::kInteger, 2, 0, 2};
  return build(decoder, each_lane<slct_lane>, mode, cost, mode.type, {mode.type, mode.type, mode.source});
}

Instruction decode_testp(Decoder& decoder, Operation /*operation*/) {
  const Mode mode{
      .type = decoder.take_type({kF32, kF64}),
      .variant = require_one_of(decoder, {"finite", "infinite", "number", "notanumber", "normal", "subnormal"})};
  return build(decoder, each_lane<testp_lane>, mode, comparison_cost(mode.type), kPred, {mode.type});
}

}  // namespace systole::ptx::arithmetic
