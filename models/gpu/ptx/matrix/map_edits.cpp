#include <algorithm>
#include <cstddef>
#include <systole/ptx/matrix/families.hpp>
#include <systole/ptx/matrix/forms.hpp>
#include <systole/ptx/tensor_map.hpp>

namespace systole::ptx::matrix {
namespace {

struct MapField {
  std::string_view name;
  std::size_t offset;
  Type type;
  std::int64_t entries;  ///< 0 if it is no array.
  std::int64_t choices;  ///< 0 if it takes any value, and from a register too.
};

constexpr auto kMapFields = std::to_array<MapField>({
    {"global_address", offsetof(TensorMap, base), Type::kB64, 0, 0},
    {"rank", offsetof(TensorMap, last_dimension), Type::kB32, 0, 0},
    {"box_dim", offsetof(TensorMap, box), Type::kB32, 5, 0},
    {"global_dim", offsetof(TensorMap, sizes), Type::kB32, 5, 0},
    {"global_stride", offsetof(TensorMap, strides), Type::kB64, 4, 0},
    {"element_stride", offsetof(TensorMap, steps), Type::kB32, 5, 0},
    {"elemtype", offsetof(TensorMap, element), Type::kB32, 0, 13},
    {"interleave_layout", offsetof(TensorMap, interleave), Type::kB32, 0, 3},
    {"swizzle_mode", offsetof(TensorMap, swizzle), Type::kB32, 0, 4},
    {"fill_mode", offsetof(TensorMap, fills_with_nan), Type::kB32, 0, 2},
});

const MapField& take_map_field(Decoder& decoder) {
  const auto* found = std::ranges::find_if(kMapFields, [&](const MapField& field) { return decoder.take(field.name); });
  if (found == kMapFields.end()) {
    std::string why = "it needs one of the fields";
    for (const MapField& field : kMapFields) {
      why.append(" .").append(field.name);
    }
    decoder.refuse(why);
  }
  return *found;
}

std::int64_t immediate_below(Decoder& decoder, std::size_t operand, std::int64_t limit, const std::string& what) {
  const std::int64_t value = decoder.immediate(operand);
  if (value < 0 || value >= limit) {
    decoder.refuse(what + " must be from 0 to " + std::to_string(limit - 1));
  }
  return value;
}

template <class T>
void run_word_addresses(const Instruction& instruction, const Lanes& lanes) {
  require_whole_warp(lanes);
  const T* base = lanes.at<T>(instruction.inputs[0]);
  const auto* index = lanes.at<std::uint32_t>(instruction.inputs[1]);
  std::array<T, kLanes> addresses;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    addresses[lane] = base[lane] + 4 * index[lane];
  }
  std::ranges::copy(addresses, lanes.at<T>(instruction.outputs[0]));
}

/// The address of each lane's word of a map.
Operand word_addresses(Decoder& decoder, Operand base) {
  const Operand result = decoder.temporary(base.width);
  const bool wide = base.width == Width::kWide;
  decoder.emit({.execute = wide ? run_word_addresses<std::uint64_t> : run_word_addresses<std::uint32_t>,
                .outputs = {result},
                .inputs = {base, decoder.special(Special::kLane)},
                .company = Company::kWarp});
  return result;
}

}  // namespace

void decode_map_replace(Decoder& decoder) {
  refuse_later_forms(decoder);
  decoder.needs(90);
  expect(decoder, "tile");
  expect(decoder, "b1024");
  const MapField& field = take_map_field(decoder);
  decoder.take_type({field.type});
  constexpr std::array kSpaces{Space::kGlobal, Space::kShared, Space::kShared, Space::kGeneric};
  const auto map = decoder.address(0, kSpaces[decoder.take_one_of({"global", "shared", "shared::cta"}).value_or(3)]);

  const std::string name = std::string(".").append(field.name);
  const auto size = static_cast<std::uint8_t>(bits_of(field.type) / 8);
  std::int64_t offset = map.offset + static_cast<std::int64_t>(field.offset);
  if (field.entries > 0) {
    offset += size * immediate_below(decoder, 1, field.entries, "the ordinal of " + name);
  }
  const Operand value = field.choices > 0
                            ? decoder.constant(Width::kNarrow, static_cast<std::uint64_t>(immediate_below(
                                                                   decoder, 1, field.choices, "up to sm_90a, " + name)))
                            : decoder.input(field.entries > 0 ? 2 : 1, field.type);
  decoder.emit({.action = Store{.place = {map.space, offset}, .element_size = size},
                .inputs = {map.base, value},
                .cost = {.pipe = Pipe::kLoadStore}});
}

void decode_map_copy(Decoder& decoder) {
  decoder.needs(90);
  take_aligned(decoder);
  expect(decoder, "global");
  expect(decoder, "shared::cta");
  expect(decoder, "tensormap::generic");
  expect(decoder, "release");
  const auto scope = decoder.take_one_of({"cta", "cluster", "gpu", "sys"});
  if (!scope) {
    decoder.refuse("it needs a scope: .cta, .cluster, .gpu or .sys");
  }
  if (decoder.immediate(2) != sizeof(TensorMap)) {
    decoder.refuse("the size must be 128");
  }
  const auto to = decoder.address(0, Space::kGlobal);
  const auto from = decoder.address(1, Space::kShared);
  const Operand word = decoder.temporary(Width::kNarrow);
  decoder.emit({.action = Load{.place = {from.space, from.offset}},
                .outputs = {word},
                .inputs = {word_addresses(decoder, from.base)},
                .cost = {.pipe = Pipe::kLoadStore}});
  decoder.emit({.action = Store{.place = {to.space, to.offset}},
                .inputs = {word_addresses(decoder, to.base), word},
                .cost = {.pipe = Pipe::kLoadStore}});
  decoder.emit({.action = Fence{.beyond_block = *scope != 0}, .cost = {.pipe = Pipe::kLoadStore}});
}

}  // namespace systole::ptx::matrix
