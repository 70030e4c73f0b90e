#include <fmt/format.h>

#include <algorithm>
#include <systole/ptx/arithmetic/families.hpp>
#include <systole/ptx/arithmetic/lane_functions.hpp>

// These follow the manual. ptxas's code for the scalar ones departs from it; see docs/ptx-arithmetic.md.
namespace systole::ptx::arithmetic {
namespace {

/// What the operands' suffixes say. It travels as a constant, the fourth input. In scalar instructions each is a Field;
/// in SIMD ones `a` and `b` have a hex digit for each element, and `d` a bit.
struct Selectors {
  std::uint16_t a = 0;
  std::uint16_t b = 0;
  std::uint16_t d = 0;
  Operation secondary = Operation::kNone;
  std::uint8_t scale = 0;
};

struct Field {
  std::uint8_t start = 0;
  std::uint8_t bits = 32;
};

Int128 field_of(std::uint64_t word, std::uint16_t selector, Type type) {
  const auto field = std::bit_cast<Field>(selector);
  return extend(word >> field.start, field.bits, is_signed(type));
}

std::uint64_t merged(std::uint64_t word, Int128 value, unsigned start, unsigned bits) {
  return (word & ~(low_bits(bits) << start)) | (wrap(value) & low_bits(bits)) << start;
}

/// A comparison's variant is its relation.
Int128 video_operation(Operation operation, Mode mode, Int128 a, Int128 b) {
  switch (operation) {
    case Operation::kAdd:
      return a + b;
    case Operation::kSubtract:
      return a - b;
    case Operation::kAverage:
      return (a + b + (a + b >= 0 ? 1 : 0)) >> 1U;
    case Operation::kDistance:
      return std::max(a - b, b - a);
    case Operation::kMinimum:
      return std::min(a, b);
    case Operation::kMaximum:
      return std::max(a, b);
    case Operation::kCompare:
      return (order_of(a, b) & mode.variant) != 0 ? 1 : 0;
    default:
      const Int128 count = mode.has(kClamp) ? std::min<Int128>(b, 32) : b % 32;
      return operation == Operation::kShiftLeft ? a << count : a >> count;
  }
}

std::uint64_t scalar_video_lane(Lane& lane) {
  const Mode mode = lane.mode;
  const auto selectors = std::bit_cast<Selectors>(lane.d);
  const auto target = std::bit_cast<Field>(selectors.d);
  Int128 value = video_operation(mode.operation, mode, field_of(lane.a, selectors.a, mode.source),
                                 field_of(lane.b, selectors.b, mode.second_source));
  if (mode.has(kSaturate)) {
    value = saturate(value, target.bits, is_signed(mode.type));
  }
  if (selectors.secondary != Operation::kNone) {
    value = video_operation(selectors.secondary, mode, value, extend(lane.c, mode.type));
  }
  return merged(lane.c, value, target.start, target.bits);
}

std::uint64_t vmad_lane(Lane& lane) {
  const Mode mode = lane.mode;
  const auto selectors = std::bit_cast<Selectors>(lane.d);
  const bool with_sign =
      is_signed(mode.source) || is_signed(mode.second_source) || mode.has(kMinusProduct) || mode.has(kMinusAddend);
  const Int128 product = field_of(lane.a, selectors.a, mode.source) * field_of(lane.b, selectors.b, mode.second_source);
  const Int128 addend = extend(lane.c, 32, with_sign);
  const Int128 total = (mode.has(kMinusProduct) ? -product : product) + (mode.has(kMinusAddend) ? -addend : addend) +
                       (mode.has(kPlusOne) ? 1 : 0);
  const Int128 scaled = total >> selectors.scale;
  return wrap(mode.has(kSaturate) ? saturate(scaled, 32, with_sign) : scaled);
}

template <unsigned kElements>
std::uint64_t simd_video_lane(Lane& lane) {
  constexpr unsigned kBits = 32 / kElements;
  const Mode mode = lane.mode;
  const auto selectors = std::bit_cast<Selectors>(lane.d);
  std::uint64_t result = lane.c;
  for (unsigned i = 0; i < kElements; ++i) {
    const auto element = [&](unsigned digits, Type type) {
      return extend((lane.b << 32U | lane.a) >> (kBits * (digits >> (4 * i) & 7U)), kBits, is_signed(type));
    };
    Int128 value = video_operation(mode.operation, mode, element(selectors.a, mode.source),
                                   element(selectors.b, mode.second_source));
    if (mode.has(kSaturate)) {
      value = saturate(value, kBits, is_signed(mode.type));
    }
    if ((selectors.d >> i & 1U) != 0) {
      result = selectors.secondary == Operation::kAdd ? result + wrap(value) : merged(result, value, kBits * i, kBits);
    }
  }
  return result;
}

std::uint16_t take_field(Decoder& decoder, std::size_t operand) {
  constexpr std::array<std::pair<std::string_view, Field>, 7> kFields{
      {{"", {}}, {"b0", {0, 8}}, {"b1", {8, 8}}, {"b2", {16, 8}}, {"b3", {24, 8}}, {"h0", {0, 16}}, {"h1", {16, 16}}}};
  const std::string_view name = decoder.take_selector(operand);
  for (const auto& [known, field] : kFields) {
    if (name == known) {
      return std::bit_cast<std::uint16_t>(field);
    }
  }
  decoder.refuse(fmt::format(".{} selects nothing; use .b0 to .b3, .h0 or .h1", name));
  return 0;
}

/// The digits of a SIMD selector like .b3210, each below `limit`.
std::string_view take_digits(Decoder& decoder, std::size_t operand, std::string_view usual, unsigned limit) {
  const std::string_view name = decoder.take_selector(operand);
  if (name.empty()) {
    return usual.substr(1);
  }
  const std::string_view digits = name.substr(1);
  const bool is_mask = operand == 0;
  const bool well_formed =
      is_mask ? !digits.empty() && std::ranges::adjacent_find(digits, std::less_equal{}) == digits.end()
              : name.size() == usual.size();
  if (name[0] != usual[0] || !well_formed ||
      std::ranges::any_of(digits, [&](char digit) { return static_cast<unsigned>(digit - '0') >= limit; })) {
    decoder.refuse(fmt::format(".{} selects nothing; write it like .{}, with digits below {}", name, usual, limit));
  }
  return digits;
}

std::uint16_t take_elements(Decoder& decoder, std::size_t operand, std::string_view usual) {
  const auto elements = static_cast<unsigned>(usual.size() - 1);
  unsigned result = 0;
  for (const char character : take_digits(decoder, operand, usual, operand == 0 ? elements : 2 * elements)) {
    const auto digit = static_cast<unsigned>(character - '0');
    result = operand == 0 ? result | 1U << digit : result << 4U | digit;
  }
  return static_cast<std::uint16_t>(result);
}

Mode take_video_mode(Decoder& decoder, Operation operation) {
  const bool compares = operation == Operation::kCompare;
  const bool shifts = operation == Operation::kShiftLeft || operation == Operation::kShiftRight;
  Mode mode{.type = compares ? kU32 : decoder.take_type({kU32, kS32}),
            .source = decoder.take_type({kU32, kS32}),
            .second_source = shifts ? decoder.take_type({kU32}) : decoder.take_type({kU32, kS32}),
            .operation = operation};
  if (compares) {
    mode.variant = take_relation(decoder, kS32);
  } else {
    mode.take(decoder, "sat", kSaturate);
  }
  if (shifts) {
    require_clamp_or_wrap(decoder, mode);
  }
  return mode;
}

Instruction video(Decoder& decoder, Execute execute, Mode mode, Selectors selectors, Cost cost, bool has_third) {
  Instruction instruction = build(decoder, execute, mode, cost, kB32, {kB32, kB32});
  instruction.inputs.push_back(has_third ? decoder.input(3, kB32) : decoder.constant(Width::kNarrow, 0));
  instruction.inputs.push_back(decoder.constant(Width::kWide, std::bit_cast<std::uint64_t>(selectors)));
  return instruction;
}

Instruction simd_video(Decoder& decoder, Operation operation, bool on_bytes) {
  const Mode mode = take_video_mode(decoder, operation);
  const std::string_view in_order = on_bytes ? "b3210" : "h10";
  const Selectors selectors{
      .a = take_elements(decoder, 1, in_order),
      .b = take_elements(decoder, 2, on_bytes ? "b7654" : "h32"),
      .d = take_elements(decoder, 0, in_order),
      .secondary = !mode.has(kSaturate) && decoder.take("add") ? Operation::kAdd : Operation::kNone};
  if (!on_bytes) {
    return video(decoder, each_lane<simd_video_lane<2>>, mode, selectors, {Pipe::kInteger, 6, 0, 4}, true);
  }
  // Only vabsdiff4 is still a machine instruction.
  const bool native = operation == Operation::kDistance && mode.source == mode.second_source;
  return video(decoder, each_lane<simd_video_lane<4>>, mode, selectors,
               native ? Cost{} : Cost{Pipe::kInteger, 10, 0, 5}, true);
}

}  // namespace

Instruction decode_video(Decoder& decoder, Operation operation) {
  const Mode mode = take_video_mode(decoder, operation);
  Selectors selectors{take_field(decoder, 1), take_field(decoder, 2), take_field(decoder, 0)};
  const bool merges = std::bit_cast<Field>(selectors.d).bits != 32;
  if (const auto secondary = merges ? std::nullopt : decoder.take_one_of({"add", "min", "max"})) {
    selectors.secondary = std::array{Operation::kAdd, Operation::kMinimum, Operation::kMaximum}.at(*secondary);
  }
  return video(decoder, each_lane<scalar_video_lane>, mode, selectors, {Pipe::kInteger, 4, 0, 3},
               merges || selectors.secondary != Operation::kNone);
}

Instruction decode_vmad(Decoder& decoder, Operation operation) {
  Mode mode = take_video_mode(decoder, operation);
  if (!mode.take(decoder, "po", kPlusOne)) {
    mode.set(kMinusProduct, decoder.take_minus(1) != decoder.take_minus(2));
    mode.set(kMinusAddend, decoder.take_minus(3));
  }
  if (mode.has(kMinusProduct) && mode.has(kMinusAddend)) {
    decoder.refuse("it may negate the product or c, but not both");
  }
  Selectors selectors{take_field(decoder, 1), take_field(decoder, 2)};
  if (const std::optional<std::size_t> scale = decoder.take_one_of({"shr7", "shr15"})) {
    selectors.scale = *scale == 0 ? 7 : 15;
  }
  return video(decoder, each_lane<vmad_lane>, mode, selectors, {Pipe::kMultiply, 1, 4, 4}, true);
}

Instruction decode_video2(Decoder& decoder, Operation operation) { return simd_video(decoder, operation, false); }
Instruction decode_video4(Decoder& decoder, Operation operation) { return simd_video(decoder, operation, true); }

}  // namespace systole::ptx::arithmetic
