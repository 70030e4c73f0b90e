#include <algorithm>
#include <systole/ptx/arithmetic/families.hpp>
#include <systole/ptx/arithmetic/real.hpp>

namespace systole::ptx::arithmetic {
namespace {

constexpr unsigned kTf32Padding = 13;

std::uint64_t integer_to_integer(Lane& lane) {
  const Mode mode = lane.mode;
  const Int128 a = extend(lane.a, mode.source);
  return wrap(mode.has(kSaturate) ? saturate(a, bits_of(mode.type), is_signed(mode.type)) : extend(wrap(a), mode.type));
}

/// .ftz only concerns the side that is f32.
Real source_value(std::uint64_t bits, Mode mode) {
  const Real a = is_float(mode.source)
                     ? real_of(bits, float_format(mode.source), mode.has(kFlush) && mode.source == kF32)
                     : real_of(extend(bits, mode.source));
  return mode.has(kIntegral) ? integral(a, mode.rounding) : a;
}

std::uint64_t float_to_integer(Lane& lane) {
  const Mode mode = lane.mode;
  const unsigned bits = bits_of(mode.type);
  const Real a = source_value(lane.a, mode);
  if (a.is_nan()) {
    return mode.source == kF64 || bits == 64 ? wrap(extend(1ULL << (bits - 1), mode.type)) : 0;
  }
  return wrap(saturate(integer_of(a), bits, is_signed(mode.type)));
}

/// A NaN to or from f64 keeps its sign and the top of its payload.
std::uint64_t converted_nan(std::uint64_t bits, Format from, Format to) {
  const std::uint64_t payload = bits << (64 - from.fraction_bits) | 1ULL << 63U;
  return ((bits & from.sign()) != 0 ? to.sign() : 0) | to.infinity() | payload >> (64 - to.fraction_bits);
}

std::uint64_t element_to_float(std::uint64_t bits, Mode mode) {
  const Real a = source_value(bits, mode);
  const Format format = float_format(mode.type);
  if (a.is_nan() && !mode.has(kSaturate) && (mode.source == kF64 || mode.type == kF64)) {
    return converted_nan(bits, float_format(mode.source), format);
  }
  if (mode.type != kF32) {
    mode.flags &= static_cast<std::uint16_t>(~kFlush);
  }
  return rounded(a, format, mode);
}

std::uint64_t to_float(Lane& lane) { return element_to_float(lane.a, lane.mode); }

std::uint64_t to_tf32(Lane& lane) { return element_to_float(lane.a, lane.mode) << kTf32Padding; }

/// ptxas does .rna in integers, so a NaN only loses its last bits.
std::uint64_t to_tf32_away(Lane& lane) {
  const Format single = float_format(kF32);
  const auto is_finite = [&](std::uint64_t bits) { return single.magnitude(bits) < single.infinity(); };
  const std::uint64_t unit = 1U << kTf32Padding;
  const std::uint64_t result = (lane.a + (is_finite(lane.a) ? unit / 2 : 0)) & ~(unit - 1);
  return lane.mode.has(kFinite) && !is_finite(result) ? result - unit : result;
}

std::uint64_t unchanged(Lane& lane) { return lane.a; }

std::uint64_t bf16_to_f32(Lane& lane) {
  return lane.mode.has(kFlush) ? float_format(kF32).flushed(lane.a << 16U) : lane.a << 16U;
}

std::uint64_t to_pair(Lane& lane) {
  const Mode mode = lane.mode;
  const bool packed = is_pair(mode.source);
  const std::uint64_t upper = packed ? lane.a >> (bits_of(mode.source) / 2) : lane.a;
  return element_to_float(upper, mode) << (bits_of(mode.type) / 2) | element_to_float(packed ? lane.a : lane.b, mode);
}

/// The variant is the bits of each element.
std::uint64_t pack_lane(Lane& lane) {
  const unsigned bits = lane.mode.variant;
  const auto element = [&](std::uint64_t input) {
    return wrap(saturate(extend(input, kS32), bits, is_signed(lane.mode.type))) & low_bits(bits);
  };
  return (lane.c << bits | element(lane.a)) << bits | element(lane.b);
}

Instruction convert(Decoder& decoder, Execute execute, Mode mode, Cost cost) {
  return build(decoder, execute, mode, cost, mode.type, {mode.source}, Decoder::Fit::kOrWider);
}

Instruction between_integers(Decoder& decoder, Mode mode) {
  const unsigned to = bits_of(mode.type);
  const unsigned from = bits_of(mode.source);
  const bool always_fits =
      is_signed(mode.type) == is_signed(mode.source) ? to >= from : is_signed(mode.type) && to > from;
  if (!always_fits && mode.take(decoder, "sat", kSaturate)) {
    return convert(decoder, each_lane<integer_to_integer>, mode, from == 64 ? Cost{Pipe::kInteger, 6, 0, 4} : Cost{});
  }
  Instruction instruction =
      convert(decoder, each_lane<integer_to_integer>, mode, to > from || to == 8 ? Cost{} : Cost{Pipe::kNone});
  if (from >= 32 && to >= from) {
    instruction.idiom = to == from ? Idiom::kMove : Idiom::kExtend;
  }
  return instruction;
}

Instruction with_fp8(Decoder& decoder, Mode mode) {
  const bool narrows = bits_of(mode.type) == 16;
  if (narrows && mode.source == kBf16x2) {
    refuse_as_later(decoder, "a bf16x2 source");
  }
  if (narrows ? !is_pair(mode.type) || (mode.source != kF32 && mode.source != kF16x2) : mode.type != kF16x2) {
    decoder.refuse("fp8 pairs convert from .f32 or .f16x2, and to .f16x2");
  }
  decoder.needs(89);
  require_one_of(decoder, {"rn"});
  if (narrows) {
    require_one_of(decoder, {"satfinite"});
    mode.set(kFinite);
  }
  mode.take(decoder, "relu", kRelu);
  return mode.source == kF32
             ? build(decoder, each_lane<to_pair>, mode, {}, mode.type, {kF32, kF32}, Decoder::Fit::kOrWider)
             : convert(decoder, each_lane<to_pair>, mode, {});
}

Instruction rounding_to_tf32(Decoder& decoder, Mode mode) {
  const std::uint8_t rounding = require_one_of(decoder, {"rn", "rz", "rna"});
  mode.take(decoder, "satfinite", kFinite);
  if (rounding == 2) {
    decoder.needs(80);
    return convert(decoder, each_lane<to_tf32_away>, mode, {Pipe::kInteger, 2, 1, 3});
  }
  if (mode.has(kFinite)) {
    refuse_as_later(decoder, ".satfinite with .rn or .rz");
  }
  decoder.needs(90);
  mode.rounding = Rounding{rounding};
  mode.take(decoder, "relu", kRelu);
  return convert(decoder, each_lane<to_tf32>, mode, {});
}

/// From f32 to halves, as a pair or with .relu or .satfinite.
Instruction packing_halves(Decoder& decoder, Mode mode) {
  decoder.needs(80);
  mode.rounding = Rounding{require_one_of(decoder, {"rn", "rz"})};
  return is_pair(mode.type)
             ? build(decoder, each_lane<to_pair>, mode, {}, mode.type, {kF32, kF32}, Decoder::Fit::kOrWider)
             : convert(decoder, each_lane<to_float>, mode, {});
}

void take_conversion_rounding(Decoder& decoder, Mode& mode) {
  if (!is_float(mode.type)) {
    mode.rounding = Rounding{require_one_of(decoder, {"rni", "rzi", "rmi", "rpi"})};
    mode.set(kIntegral);
  } else if (mode.type == mode.source) {
    const std::optional<std::size_t> rounding = decoder.take_one_of({"rni", "rzi", "rmi", "rpi"});
    mode.rounding = static_cast<Rounding>(rounding.value_or(0));
    mode.set(kIntegral, rounding.has_value());
  } else if (!is_float(mode.source) || bits_of(mode.type) < bits_of(mode.source)) {
    mode.rounding = Rounding{require_one_of(decoder, {"rn", "rz", "rm", "rp"})};
  } else if (mode.type == kBf16 || mode.source == kBf16) {
    mode.rounding = static_cast<Rounding>(decoder.take_one_of({"rn", "rz", "rm", "rp"}).value_or(0));
  }
}

Cost conversion_cost(Mode mode, Architecture architecture) {
  const Type to = mode.type;
  const Type from = mode.source;
  if (to == kF32 && (from == kF16 || from == kBf16)) {
    return {from == kF16 ? Pipe::kHalf : Pipe::kInteger};
  }
  if (to == from && !mode.has(kIntegral)) {
    return {mode.flags == 0 ? Pipe::kNone : Pipe::kFloat};
  }
  const bool plain = mode.rounding == Rounding::kNearestEven || mode.rounding == Rounding::kToZero;
  const bool packs = from == kF32 && (to == kF16 || to == kBf16);
  const bool from_word = to == kF32 && !is_float(from) && bits_of(from) <= 32 && architecture >= 86;
  return {plain && (packs || from_word) ? Pipe::kInteger : Pipe::kSpecial};
}

Instruction between_scalars(Decoder& decoder, Mode mode) {
  take_conversion_rounding(decoder, mode);
  const bool with_f32 = mode.type == kF32 || mode.source == kF32;
  if (with_f32) {
    mode.take(decoder, "ftz", kFlush);
  }
  if (mode.type == kBf16 || mode.source == kBf16) {
    if (bits_of(mode.type) == 8 || bits_of(mode.source) == 8) {
      decoder.refuse("ptxas has no cvt between .bf16 and bytes; go through .f32");
    }
    decoder.needs(with_f32 && (mode.type == kBf16 || !mode.has(kFlush)) ? 80 : 90);
  } else {
    mode.take(decoder, "sat", kSaturate);
  }
  Execute execute = is_float(mode.type) ? each_lane<to_float> : each_lane<float_to_integer>;
  if (mode.type == kF32 && mode.source == kBf16) {
    execute = each_lane<bf16_to_f32>;
  } else if (mode.type == mode.source && bits_of(mode.type) >= 32 && mode.flags == 0) {
    execute = each_lane<unchanged>;
  }
  return convert(decoder, execute, mode, conversion_cost(mode, decoder.architecture()));
}

bool is_fp8_pair(Type type) { return type == kE4m3x2 || type == kE5m2x2; }

}  // namespace

Instruction decode_cvt(Decoder& decoder, Operation /*operation*/) {
  Mode mode{.type = decoder.take_type({kU8, kU16, kU32, kU64, kS8, kS16, kS32, kS64, kE4m3x2, kE5m2x2, kF16, kF16x2,
                                       kBf16, kBf16x2, kTf32, kF32, kF64}),
            .source = decoder.take_type({kU8, kU16, kU32, kU64, kS8, kS16, kS32, kS64, kE4m3x2, kE5m2x2, kF16, kF16x2,
                                         kBf16, kBf16x2, kF32, kF64})};
  if (is_fp8_pair(mode.type) || is_fp8_pair(mode.source)) {
    return with_fp8(decoder, mode);
  }
  if (is_pair(mode.source) || ((is_pair(mode.type) || mode.type == kTf32) && mode.source != kF32)) {
    decoder.refuse("PTX has no cvt between these types; go through .f32");
  }
  if (mode.type == kTf32) {
    return rounding_to_tf32(decoder, mode);
  }
  if (mode.source == kF32 && (element_of(mode.type) == kF16 || element_of(mode.type) == kBf16)) {
    mode.take(decoder, "relu", kRelu);
    mode.take(decoder, "satfinite", kFinite);
    if (is_pair(mode.type) || mode.flags != 0) {
      return packing_halves(decoder, mode);
    }
  }
  return is_float(mode.type) || is_float(mode.source) ? between_scalars(decoder, mode)
                                                      : between_integers(decoder, mode);
}

Instruction decode_cvt_pack(Decoder& decoder, Operation /*operation*/) {
  require_one_of(decoder, {"sat"});
  const unsigned which = require_one_of(decoder, {"u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"});
  const Mode mode{.type = which % 2 == 0 ? kU32 : kS32,
                  .source = decoder.take_type({kS32}),
                  .variant = static_cast<std::uint8_t>(2U << (which / 2))};
  decoder.needs(mode.variant < 8 ? 75 : 72);
  return mode.variant == 16
             ? build(decoder, each_lane<pack_lane>, mode, {}, kU32, {kS32, kS32})
             : build(decoder, each_lane<pack_lane>, mode, {}, kU32, {kS32, kS32, decoder.take_type({kB32})});
}

}  // namespace systole::ptx::arithmetic
