#include <systole/ptx/load/glue.hpp>
#include <systole/ptx/load/opcodes.hpp>

namespace systole::ptx::load {
namespace {

constexpr Field kRankField{.shift = kRankShift, .bits = 32 - kRankShift};

struct NamedSpace {
  Space space;
  bool spans_cluster = false;
};

NamedSpace take_space(Decoder& decoder) {
  if (decoder.take("shared::cluster")) {
    decoder.needs(90);
    return {Space::kShared, true};
  }
  using enum Space;
  constexpr std::array kSpaces{kGlobal, kShared, kShared, kLocal, kConstant, kParameter, kParameter};
  const auto index =
      decoder.take_one_of({"global", "shared", "shared::cta", "local", "const", "param", "param::entry"});
  if (!index) {
    decoder.refuse("it needs a space: .global, .shared, .local, .const or .param");
  }
  return {kSpaces[*index]};
}

/// In a window from the first to the last, which are given by their upper halves.
std::uint64_t is_in_windows(std::uint64_t address, std::uint64_t /*b*/, Modes windows) {
  return address >> 32U >= windows[0] && address >> 32U <= windows[1] ? 1 : 0;
}

std::uint64_t is_outside_windows(std::uint64_t address, std::uint64_t b, Modes windows) {
  return is_in_windows(address, b, windows) ^ 1U;
}

std::uint64_t owner_of(std::uint64_t address, std::uint64_t own_rank, Modes /*modes*/) {
  const std::uint64_t field = static_cast<std::uint32_t>(address) >> kRankShift;
  return field == 0 ? own_rank : field - 1;
}

std::uint64_t is_own_shared(std::uint64_t address, std::uint64_t own_rank, Modes windows) {
  return owner_of(address, own_rank, {}) == own_rank ? is_in_windows(address, 0, windows) : 0;
}

/// A rank that no cluster has gives an address that no block has.
std::uint64_t in_block(std::uint64_t address, std::uint64_t rank, Modes /*modes*/) {
  constexpr std::uint64_t kLargest = (1U << kRankField.bits) - 1;
  return (address & ~(kLargest << kRankShift)) | std::min(rank + 1, kLargest) << kRankShift;
}

Modes windows_from(Space first, Space last) {
  return {static_cast<std::uint32_t>(window_of(first) >> 32U), static_cast<std::uint32_t>(window_of(last) >> 32U)};
}

Type take_cluster_address_type(Decoder& decoder) {
  decoder.needs(90);
  return decoder.take("shared::cluster") ? decoder.take_type({Type::kU32, Type::kU64})
                                         : decoder.take_type({Type::kU64});
}

}  // namespace

void decode_cvta(Decoder& decoder) {
  const bool from_generic = decoder.take("to");
  const Address window = window_of(take_space(decoder).space);
  const Type type = decoder.take_type({Type::kU64});
  const Operand from = decoder.input(1, type);
  const Operand to = decoder.output(0, type);
  decoder.emit(window == 0 ? copy(to, from, kFree)
                           : sum(to, from, decoder.constant(Width::kWide, from_generic ? 0 - window : window), kFree));
}

void decode_isspacep(Decoder& decoder) {
  const auto [space, spans_cluster] = take_space(decoder);
  const Operand address = decoder.input_of_any_width(1);
  const Operand to = decoder.output(0, Type::kPred);
  if (space == Space::kGlobal) {
    // The ISA counts the parameters' window as part of the global one.
    decoder.emit(compute<is_outside_windows>(to, {address}, kFree, windows_from(Space::kShared, Space::kConstant)));
  } else if (space == Space::kShared && !spans_cluster && decoder.architecture() >= 90) {
    decoder.emit(
        compute<is_own_shared>(to, {address, decoder.special(Special::kRank)}, kFree, windows_from(space, space)));
  } else {
    decoder.emit(compute<is_in_windows>(to, {address}, kFree, windows_from(space, space)));
  }
}

void decode_mapa(Decoder& decoder) {
  const Type type = take_cluster_address_type(decoder);
  decoder.emit(
      compute<in_block>(decoder.output(0, type), {decoder.input(1, type), decoder.input(2, Type::kU32)}, kOneInteger));
}

void decode_getctarank(Decoder& decoder) {
  const Type type = take_cluster_address_type(decoder);
  decoder.emit(compute<owner_of>(decoder.output(0, Type::kU32),
                                 {decoder.input(1, type), decoder.special(Special::kRank)}, kOneInteger));
}

}  // namespace systole::ptx::load
