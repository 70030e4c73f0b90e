#include <array>
#include <systole/ptx/memory/each_lane.hpp>
#include <systole/ptx/memory/families.hpp>
#include <systole/ptx/memory/qualifiers.hpp>

namespace systole::ptx::memory {
namespace {

Space take_global_or_generic(Decoder& decoder) { return decoder.take("global") ? Space::kGlobal : Space::kGeneric; }

void emit_prefetch(Decoder& decoder, Space space) {
  const auto address = decoder.address(0, space);
  decoder.emit({.action = Prefetch{place_of(address)}, .inputs = {address.base}, .cost = kAccessCost});
}

/// A tensor map is at hand whenever a copy needs it, so there is nothing to fetch.
void decode_tensor_map_prefetch(Decoder& decoder) {
  decoder.needs(90);
  constexpr std::array kSpaces{Space::kConstant, Space::kParameter, Space::kGeneric};
  decoder.address(0, kSpaces.at(decoder.take_one_of({"const", "param"}).value_or(2)));
  decoder.emit({.action = Nothing{}, .cost = kAccessCost});
}

void decode_prefetch(Decoder& decoder) {
  if (decoder.take("tensormap")) {
    decode_tensor_map_prefetch(decoder);
    return;
  }
  if (decoder.take_one_of({"L2::evict_last", "L2::evict_normal"})) {
    decoder.needs(80);
  } else if (!decoder.take_one_of({"L1", "L2"})) {
    decoder.refuse("it needs .L1, .L2, .L2::evict_last, .L2::evict_normal or .tensormap");
  }
  emit_prefetch(decoder, decoder.take("local") ? Space::kLocal : take_global_or_generic(decoder));
}

void decode_prefetchu(Decoder& decoder) {
  require(decoder, "L1");
  emit_prefetch(decoder, Space::kGeneric);
}

void decode_line_hint(Decoder& decoder, std::string_view level) {
  decoder.needs(80);
  require(decoder, level);
  decoder.address(0, take_global_or_generic(decoder));
  if (decoder.immediate(1) != 128) {
    decoder.refuse("the size must be 128");
  }
  decoder.emit({.action = Nothing{}, .cost = kAccessCost});
}

void decode_applypriority(Decoder& decoder) { decode_line_hint(decoder, "L2::evict_normal"); }

/// What is discarded may hold anything afterwards, so it may keep what it held.
void decode_discard(Decoder& decoder) { decode_line_hint(decoder, "L2"); }

void take_priorities(Decoder& decoder) {
  if (!decoder.take_one_of({"L2::evict_last", "L2::evict_normal", "L2::evict_first", "L2::evict_unchanged"})) {
    decoder.refuse("it needs .L2::evict_last, .L2::evict_normal, .L2::evict_first or .L2::evict_unchanged");
  }
  decoder.take_one_of({"L2::evict_first", "L2::evict_unchanged"});
}

/// A policy is opaque, and no access reads it.
void make_policy(const Instruction& instruction, const Lanes& lanes) {
  set_each_lane<std::uint64_t>(instruction, lanes, [](unsigned /*lane*/) { return std::uint64_t{0}; });
}

void decode_createpolicy(Decoder& decoder) {
  decoder.needs(80);
  if (decoder.take("range")) {
    take_priorities(decoder);
    decoder.address(1, take_global_or_generic(decoder));
    decoder.input(2, Type::kU32);
    decoder.input(3, Type::kU32);
  } else if (decoder.take("fractional")) {
    take_priorities(decoder);
    if (decoder.operands() > 1) {
      decoder.input(1, Type::kF32);
    }
  } else if (decoder.take("cvt")) {
    require(decoder, "L2");
    decoder.input(1, Type::kB64);
  } else {
    decoder.refuse("it needs .range, .fractional or .cvt");
  }
  decoder.emit({.execute = make_policy, .outputs = {decoder.output(0, decoder.take_type({Type::kB64}))}});
}

void decode_pmevent(Decoder& decoder) {
  const bool is_mask = decoder.take("mask");
  const std::int64_t events = decoder.immediate(0);
  if (events < 0 || events > (is_mask ? 0xffff : 15)) {
    decoder.refuse("the events are numbered from 0 to 15");
  }
  decoder.emit({.action = Nothing{}, .cost = kControlCost});
}

}  // namespace

std::span<const Opcode> hint_opcodes() {
  static constexpr auto kOpcodes = std::to_array<Opcode>({
      {"prefetch", decode_prefetch},
      {"prefetchu", decode_prefetchu},
      {"applypriority", decode_applypriority},
      {"discard", decode_discard},
      {"createpolicy", decode_createpolicy},
      {"pmevent", decode_pmevent},
  });
  return kOpcodes;
}

}  // namespace systole::ptx::memory
