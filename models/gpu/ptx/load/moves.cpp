#include <fmt/core.h>

#include <systole/ptx/load/glue.hpp>
#include <systole/ptx/load/opcodes.hpp>

namespace systole::ptx::load {
namespace {

/// The N of a register named `prefix`N, which marks a loop for sampling.
std::optional<std::uint8_t> mark_level(const syntax::Term& term, std::string_view prefix) {
  if (!term.name.starts_with(prefix)) {
    return std::nullopt;
  }
  const std::string_view level = term.name.substr(prefix.size());
  return level == "0" || level == "1" ? std::optional<std::uint8_t>(level[0] - '0') : std::nullopt;
}

bool decode_mark(StatementDecoder& decoder) {
  constexpr std::string_view kBound = "systole_bound_";
  if (const auto lap = mark_level(decoder.term(0), "systole_lap_")) {
    decoder.output(0, Type::kB32);
    decoder.input(1, Type::kB32);
    decoder.emit({.action = Lap{*lap}, .cost = kFree});
  } else if (const auto level = mark_level(decoder.term(0), kBound)) {
    decoder.output(0, Type::kB64);
    const Operand bound = decoder.temporary(Width::kNarrow);
    decoder.emit({.action = SampledBound{*level},
                  .outputs = {bound},
                  .inputs = decoder.inputs(1, Type::kB32, 2),
                  .cost = kFree});
    decoder.activation().sampled_bound(*level) = bound;
  } else if (const auto source = mark_level(decoder.term(1), kBound)) {
    const std::optional<Operand> bound = decoder.activation().sampled_bound(*source);
    const Operand to = decoder.outputs(0, Type::kB32, 2)[0];
    if (!bound || decoder.elements(0) != decoder.term(0).parts.size() ||
        decoder.term(0).parts[1].kind != syntax::Term::Kind::kSink) {
      decoder.refuse("a sampling mark is packed from {bound, step}, and then unpacked to {bound, _}");
    }
    decoder.emit(copy(to, *bound, kFree));
  } else {
    return false;
  }
  return true;
}

Type part_type(StatementDecoder& decoder, Type whole, std::size_t parts) {
  const bool splits = whole >= Type::kB16 && whole <= Type::kB128 && (parts == 2 || parts == 4);
  const auto type = splits ? type_named(fmt::format("b{}", bits_of(whole) / parts)) : std::nullopt;
  if (!type) {
    decoder.refuse("only .b16, .b32, .b64 and .b128 are packed, from 2 or 4 elements of at least 8 bits");
  }
  return *type;
}

/// Parts of 32 bits and more are registers of their own in machine code. Smaller ones need a permute.
Cost cost_of_parts(unsigned bits) { return bits >= 32 ? kFree : kOneInteger; }

void pack_word(StatementDecoder& decoder, Operand to, std::span<const Operand> parts, unsigned bits) {
  if (parts.size() == 1) {
    decoder.emit(copy(to, parts[0]));
    return;
  }
  const std::size_t half = parts.size() / 2;
  std::array<Operand, 2> halves{parts[0], parts[half]};
  for (std::size_t side = 0; side < 2 && half > 1; ++side) {
    halves[side] = decoder.builder().value(insert(decoder.temporary(Width::kNarrow), parts[2 * side],
                                                  parts[2 * side + 1], {bits, bits}, cost_of_parts(bits)));
  }
  const unsigned half_bits = bits * static_cast<unsigned>(half);
  decoder.emit(insert(to, halves[0], halves[1], {half_bits, half_bits}, cost_of_parts(half_bits)));
}

void pack(StatementDecoder& decoder, Type type, std::size_t count) {
  const Type part = part_type(decoder, type, count);
  const std::vector<Operand> parts = decoder.inputs(1, part, count);
  const std::vector<Operand> words = decoder.outputs(0, type, 1);
  const std::size_t each = count / words.size();
  for (std::size_t word = 0; word < words.size(); ++word) {
    pack_word(decoder, words[word], std::span(parts).subspan(word * each, each), bits_of(part));
  }
}

void unpack(StatementDecoder& decoder, Type type, std::size_t count) {
  const Type part = part_type(decoder, type, count);
  const std::vector<Operand> words = decoder.inputs(1, type, 1);
  const std::vector<Operand> parts = decoder.outputs(0, part, count);
  const std::size_t each = count / words.size();
  for (std::size_t index = 0; index < count; ++index) {
    const Field field{.shift = static_cast<unsigned>(index % each) * bits_of(part), .bits = bits_of(part)};
    const Operand& word = words[index / each];
    decoder.emit(field.shift == 0 ? copy(parts[index], word, kFree)
                                  : extract(parts[index], word, field, false, field.shift == 32 ? kFree : kOneInteger));
  }
}

void copy_elements(StatementDecoder& decoder, Type type, std::size_t count) {
  std::vector<Operand> from = decoder.inputs(1, type, count);
  const std::vector<Operand> to = decoder.outputs(0, type, count);
  // The two sides may hold the same registers in another order.
  for (std::size_t index = 0; index < from.size() && count > 1; ++index) {
    from[index] = decoder.builder().value(copy(decoder.temporary(from[index].width), from[index], kFree));
  }
  for (std::size_t index = 0; index < from.size(); ++index) {
    decoder.emit(copy(to[index], from[index]));
  }
}

}  // namespace

void decode_mov(StatementDecoder& decoder) {
  using enum Type;
  const std::optional<std::size_t> vector = decoder.take_one_of({"v2", "v4"});
  const Type type = decoder.take_type({kPred, kB16, kB32, kB64, kB128, kU16, kU32, kU64, kS16, kS32, kS64, kF32, kF64});
  if (decode_mark(decoder)) {
    return;
  }
  if (vector) {
    copy_elements(decoder, type, 2U << *vector);
  } else if (decoder.elements(1) > 1) {
    pack(decoder, type, decoder.elements(1));
  } else if (decoder.elements(0) > 1) {
    unpack(decoder, type, decoder.elements(0));
  } else {
    copy_elements(decoder, type, 1);
  }
}

}  // namespace systole::ptx::load
