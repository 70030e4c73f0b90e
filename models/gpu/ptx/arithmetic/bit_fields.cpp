#include <algorithm>
#include <systole/ptx/arithmetic/families.hpp>

namespace systole::ptx::arithmetic {
namespace {

constexpr std::uint64_t kNoBit = 0xffff'ffff;

unsigned significant_bits(std::uint64_t value) { return 64 - static_cast<unsigned>(std::countl_zero(value)); }

std::uint64_t popc_lane(Lane& lane) { return static_cast<std::uint64_t>(std::popcount(lane.a)); }

std::uint64_t clz_lane(Lane& lane) { return bits_of(lane.mode.type) - significant_bits(lane.a); }

/// The variant is 1 for .shiftamt.
std::uint64_t bfind_lane(Lane& lane) {
  const Int128 a = extend(lane.a, lane.mode.type);
  const unsigned width = significant_bits(wrap(a < 0 ? ~a : a));
  if (width == 0) {
    return kNoBit;
  }
  return lane.mode.variant != 0 ? bits_of(lane.mode.type) - width : width - 1;
}

std::uint64_t fns_lane(Lane& lane) {
  const Int128 offset = extend(lane.c, kS32);
  if (offset == 0) {
    return lane.b < 32 && (lane.a >> lane.b & 1U) != 0 ? lane.b : kNoBit;
  }
  Int128 left = std::max(offset, -offset);
  for (std::uint64_t bit = lane.b; bit < 32; bit += offset > 0 ? 1 : ~0ULL) {
    left -= lane.a >> bit & 1U;
    if (left == 0) {
      return bit;
    }
  }
  return kNoBit;
}

std::uint64_t brev_lane(Lane& lane) {
  std::uint64_t bits = lane.a;
  for (unsigned span = 1; span < 64; span *= 2) {
    const std::uint64_t lower = ~0ULL / ((1ULL << span) + 1);
    bits = (bits & lower) << span | (bits >> span & lower);
  }
  return bits >> (64 - bits_of(lane.mode.type));
}

/// A field's position or length. ptxas's code for 64 bits does not cut it to a byte, as the manual's does.
unsigned field_size(std::uint64_t operand, Mode mode) {
  return static_cast<unsigned>(std::min<std::uint64_t>(bits_of(mode.type) == 64 ? operand : operand % 256, 64));
}

std::uint64_t bfe_lane(Lane& lane) {
  const unsigned length = field_size(lane.c, lane.mode);
  const std::uint64_t shifted = wrap(extend(lane.a, lane.mode.type) >> field_size(lane.b, lane.mode));
  return length == 0 ? 0 : wrap(extend(shifted, length, is_signed(lane.mode.type)));
}

std::uint64_t bfi_lane(Lane& lane) {
  const unsigned position = field_size(lane.c, lane.mode);
  const std::uint64_t field = wrap(Int128{low_bits(field_size(lane.d, lane.mode))} << position);
  return (lane.b & ~field) | (wrap(Int128{lane.a} << position) & field);
}

unsigned clamped_or_wrapped(std::uint64_t count, Mode mode) {
  return static_cast<unsigned>(mode.has(kClamp) ? std::min<std::uint64_t>(count, 32) : count % 32);
}

std::uint64_t szext_lane(Lane& lane) {
  const unsigned length = clamped_or_wrapped(lane.b, lane.mode);
  return length == 0 ? 0 : wrap(extend(lane.a, length, is_signed(lane.mode.type)));
}

std::uint64_t bmsk_lane(Lane& lane) {
  return low_bits(clamped_or_wrapped(lane.b, lane.mode)) << clamped_or_wrapped(lane.a, lane.mode);
}

Cost by_width(Type type, Cost narrow, Cost wide) { return bits_of(type) == 64 ? wide : narrow; }

}  // namespace

Instruction decode_popc(Decoder& decoder, Operation /*operation*/) {
  const Type type = decoder.take_type({kB32, kB64});
  const Cost cost = by_width(type, {Pipe::kSpecial}, {Pipe::kSpecial, 2, 1, 2});
  return build(decoder, each_lane<popc_lane>, {.type = type}, cost, kU32, {type});
}

Instruction decode_clz(Decoder& decoder, Operation /*operation*/) {
  const Type type = decoder.take_type({kB32, kB64});
  const Cost cost = by_width(type, {Pipe::kSpecial, 1, 1, 2}, {Pipe::kSpecial, 1, 4, 4});
  return build(decoder, each_lane<clz_lane>, {.type = type}, cost, kU32, {type});
}

Instruction decode_bfind(Decoder& decoder, Operation /*operation*/) {
  const Mode mode{.type = decoder.take_type({kU32, kU64, kS32, kS64}), .variant = decoder.take("shiftamt")};
  const Cost cost = by_width(mode.type, {Pipe::kSpecial}, {Pipe::kSpecial, 2, 3, 3});
  return build(decoder, each_lane<bfind_lane>, mode, cost, kU32, {mode.type});
}

Instruction decode_fns(Decoder& decoder, Operation /*operation*/) {
  return build(decoder, each_lane<fns_lane>, {.type = decoder.take_type({kB32})}, {Pipe::kSpecial, 6, 40, 30}, kB32,
               {kB32, kB32, kS32});
}

Instruction decode_brev(Decoder& decoder, Operation /*operation*/) {
  const Type type = decoder.take_type({kB32, kB64});
  const Cost cost = by_width(type, {Pipe::kSpecial}, {Pipe::kSpecial, 2});
  return build(decoder, each_lane<brev_lane>, {.type = type}, cost, type, {type});
}

Instruction decode_bfe(Decoder& decoder, Operation /*operation*/) {
  const Type type = decoder.take_type({kU32, kU64, kS32, kS64});
  Instruction instruction = build(decoder, each_lane<bfe_lane>, {.type = type}, {}, type, {type, kU32, kU32});
  instruction.cost = instruction.inputs[1].constant && instruction.inputs[2].constant
                         ? by_width(type, {Pipe::kInteger, 2, 0, 2}, {Pipe::kInteger, 3, 0, 2})
                         : by_width(type, {Pipe::kInteger, 4, 0, 3}, {Pipe::kInteger, 10, 0, 5});
  return instruction;
}

Instruction decode_bfi(Decoder& decoder, Operation /*operation*/) {
  const Type type = decoder.take_type({kB32, kB64});
  Instruction instruction = build(decoder, each_lane<bfi_lane>, {.type = type}, {}, type, {type, type, kU32, kU32});
  instruction.cost = instruction.inputs[2].constant && instruction.inputs[3].constant
                         ? by_width(type, {Pipe::kInteger, 2, 0, 2}, {Pipe::kInteger, 3, 0, 2})
                         : by_width(type, {Pipe::kInteger, 5, 0, 3}, {Pipe::kInteger, 10, 0, 5});
  return instruction;
}

Instruction decode_szext(Decoder& decoder, Operation /*operation*/) {
  Mode mode{.type = decoder.take_type({kU32, kS32})};
  require_clamp_or_wrap(decoder, mode);
  return build(decoder, each_lane<szext_lane>, mode, {}, mode.type, {mode.type, kU32});
}

Instruction decode_bmsk(Decoder& decoder, Operation /*operation*/) {
  Mode mode{.type = decoder.take_type({kB32})};
  require_clamp_or_wrap(decoder, mode);
  return build(decoder, each_lane<bmsk_lane>, mode, {}, kB32, {kB32, kB32});
}

}  // namespace systole::ptx::arithmetic
