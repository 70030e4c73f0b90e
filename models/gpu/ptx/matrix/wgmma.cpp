#include <algorithm>
#include <cstring>
#include <limits>
#include <systole/ptx/matrix/descriptor.hpp>
#include <systole/ptx/matrix/families.hpp>
#include <systole/ptx/matrix/forms.hpp>

namespace systole::ptx::matrix {
namespace {

enum class Source : std::uint8_t { kRegisters, kKMajor, kTransposed };

/// The inputs are the sums, B's descriptor, scale-d, the warp's index, A's descriptor or its four registers, and then
/// any metadata and selector.
struct GroupForm {
  Type a;
  Type b;
  Type sums;
  Manner manner;
  std::uint8_t columns;
  Source a_source;
  Source b_source;
  bool negates;
};

constexpr std::size_t kMostColumns = 32;
constexpr std::size_t kMostSums = 4 * kMostColumns;

/// The warp's 16 rows, in mma's order.
std::array<Tile, 4> fetch_a(Source source, const Operand* a, std::uint32_t warp, const Lanes& lanes) {
  std::array<Tile, 4> tiles;
  if (source == Source::kRegisters) {
    for (std::size_t i = 0; i < tiles.size(); ++i) {
      std::memcpy(&tiles[i], lanes.at<std::byte>(a[i]), kTileBytes);
    }
    return tiles;
  }
  gather({*lanes.at<std::uint64_t>(*a), source == Source::kKMajor, 'A'}, lanes.shared, warp % 4 * 2, 2, 2,
         tiles.data());
  std::swap(tiles[1], tiles[2]);
  if (source == Source::kTransposed) {
    for (Tile& tile : tiles) {
      tile = transposed(tile.bytes.data());
    }
  }
  return tiles;
}

template <std::size_t kCount>
std::array<const std::byte*, kCount> addresses_of(const std::array<Tile, kCount>& tiles) {
  std::array<const std::byte*, kCount> addresses;
  std::ranges::transform(tiles, addresses.begin(), [](const Tile& tile) { return tile.bytes.data(); });
  return addresses;
}

/// Multiplies into the instruction's outputs, from its first inputs.
void accumulate(const Instruction& instruction, const Lanes& lanes, const Form& form, TileLists lists, bool keeps) {
  const std::size_t count = instruction.outputs.size();
  std::array<const std::byte*, kMostSums> c;
  std::array<std::byte*, kMostSums> d;
  bool in_place = true;
  for (std::size_t i = 0; i < count; ++i) {
    c[i] = lanes.at<std::byte>(instruction.inputs[i]);
    d[i] = lanes.at<std::byte>(instruction.outputs[i]);
    in_place = in_place && c[i] == d[i];
  }
  std::array<Tile, kMostSums> saved;
  for (std::size_t i = 0; keeps && !in_place && i < count; ++i) {
    c[i] = static_cast<const std::byte*>(std::memcpy(&saved[i], c[i], kTileBytes));
  }
  lists.c = keeps ? c.data() : nullptr;
  lists.d = d.data();
  multiply(form, lists);
}

template <bool kSparse>
void run_group_product(const Instruction& instruction, const Lanes& lanes) {
  require_whole_warp(lanes);
  constexpr std::uint8_t kDepth = kSparse ? 4 : 2;
  const auto group = std::bit_cast<GroupForm>(instruction.modes);
  const Form form{group.a, group.b, group.sums, group.sums, 2, group.columns, kDepth, group.manner};
  const Operand* const rest = instruction.inputs.data() + instruction.outputs.size();
  const bool keeps = (*lanes.at<LaneMask>(rest[1]) & 1U) != 0;

  std::array<Tile, kMostColumns * kDepth> b_tiles;
  gather({*lanes.at<std::uint64_t>(rest[0]), group.b_source == Source::kKMajor, 'B'}, lanes.shared, 0, group.columns,
         kDepth, b_tiles.data());
  const auto a_tiles = fetch_a(group.a_source, rest + 3, *lanes.at<std::uint32_t>(rest[2]), lanes);
  const auto a = addresses_of(a_tiles);
  const auto b = addresses_of(b_tiles);
  TileLists lists{
      .a = a.data(), .b = b.data(), .b_transposed = group.b_source == Source::kTransposed, .negates = group.negates};
  if constexpr (kSparse) {
    std::array<Tile, 8> dense_tiles;
    spread_sparse(form.a, 2, a.data(), lanes.at<std::uint32_t>(instruction.inputs.end()[-2]),
                  *lanes.at<std::uint32_t>(instruction.inputs.back()), dense_tiles.data());
    const auto dense = addresses_of(dense_tiles);
    lists.a = dense.data();
    accumulate(instruction, lanes, form, lists, keeps);
  } else {
    accumulate(instruction, lanes, form, lists, keeps);
  }
}

void take_group(Decoder& decoder) {
  decoder.needs(90);
  take_aligned(decoder);
}

void check_group_shape(const Decoder& decoder, const Shape& shape, Type type, bool sparse) {
  const unsigned k = tile_depth(type) * (sparse ? 4 : 2);
  if (shape.m != 64 || shape.k != k) {
    decoder.refuse(std::string("the shapes of .").append(ptx::name_of(type)) + " are .m64nNk" + std::to_string(k));
  }
  if (shape.n == 0 || shape.n % 8 != 0 || shape.n > 8 * kMostColumns) {
    decoder.refuse("N must be a multiple of 8 up to 256");
  }
  if (!is_float(type) && shape.n > 32 && shape.n % 16 != 0) {
    decoder.refuse("for integers, an N above 32 must be a multiple of 16");
  }
}

GroupForm take_group_form(Decoder& decoder, const Shape& shape, bool sparse) {
  using enum Type;
  Form form{};
  form.c = form.d = decoder.take_type({kF16, kF32, kS32});
  form.a = decoder.take_type({kF16, kBf16, kTf32, kE4m3, kE5m2, kS8, kU8, kB1});
  form.b = take_factor_type(decoder);
  form.manner = take_manner(decoder, form.a);
  check_types(decoder, form);
  if (form.a == kB1 && (sparse || form.manner == Manner::kXor)) {
    decoder.refuse(".b1 has only the dense form with .and.popc");
  }
  check_group_shape(decoder, shape, form.a, sparse);
  const auto columns = static_cast<std::uint8_t>(shape.n / kTileRows);
  const Source a_source = decoder.elements(1) > 0 ? Source::kRegisters : Source::kKMajor;
  return {form.a, form.b, form.d, form.manner, columns, a_source, Source::kKMajor, false};
}

/// Whether the operand is `second`. It may only be that or `first`.
bool is_second(Decoder& decoder, std::size_t operand, std::string_view name, int first, int second) {
  const std::int64_t value = decoder.immediate(operand);
  if (value != first && value != second) {
    decoder.refuse(std::string(name) + " must be " + std::to_string(first) + " or " + std::to_string(second));
  }
  return value == second;
}

void read_immediates(Decoder& decoder, std::size_t operand, GroupForm& form) {
  if (!is_float(form.a)) {
    return;
  }
  form.negates = is_second(decoder, operand, "scale-a", 1, -1) != is_second(decoder, operand + 1, "scale-b", 1, -1);
  operand += 2;
  if (bits_of(form.a) != 16) {
    return;
  }
  if (form.a_source != Source::kRegisters && is_second(decoder, operand++, "trans-a", 0, 1)) {
    form.a_source = Source::kTransposed;
  }
  if (is_second(decoder, operand, "trans-b", 0, 1)) {
    form.b_source = Source::kTransposed;
  }
}

Operand scale_d(Decoder& decoder, std::size_t operand) {
  if (decoder.is_predicate(operand)) {
    return decoder.input(operand, Type::kPred);
  }
  return decoder.constant(Width::kPredicate, decoder.immediate(operand) != 0 ? kAllLanes : 0);
}

void emit_control(Decoder& decoder, Action action) {
  take_group(decoder);
  decoder.emit({.action = action, .cost = {.pipe = Pipe::kControl}, .company = Company::kWarp});
}

}  // namespace

void decode_wgmma(Decoder& decoder) {
  const bool sparse = decoder.take("sp");
  take_group(decoder);
  const Shape shape = take_shape(decoder);
  GroupForm form = take_group_form(decoder, shape, sparse);
  const std::size_t scale = sparse ? 5 : 3;
  read_immediates(decoder, scale + 1, form);

  const std::size_t sums = shape.n / (form.sums == Type::kF16 ? 4 : 2);
  auto inputs = decoder.inputs(0, register_type(form.sums), sums);
  append(inputs, {decoder.input(2, Type::kB64), scale_d(decoder, scale), decoder.special(Special::kWarp)});
  const bool in_registers = form.a_source == Source::kRegisters;
  append(inputs, in_registers ? decoder.inputs(1, Type::kB32, 4) : std::vector{decoder.input(1, Type::kB64)});
  if (sparse) {
    add_sparsity(decoder, 3, form.a, 2, inputs);
  }
  const unsigned b_bytes = shape.n * shape.k * bits_of(form.b) / 8;
  const unsigned a_bytes = in_registers ? 0 : 4 * kTileBytes;
  decoder.emit({.action = GroupProduct{},
                .execute = sparse ? run_group_product<true> : run_group_product<false>,
                .modes = as_modes(form),
                .outputs = decoder.outputs(0, register_type(form.sums), sums),
                .inputs = std::move(inputs),
                .cost = {.pipe = Pipe::kTensor},
                .product = {form.a, 16 * shape.n * shape.k, b_bytes / 4 + a_bytes, sparse},
                .company = Company::kWarp});
}

void decode_wgmma_fence(Decoder& decoder) { emit_control(decoder, Nothing{}); }

void decode_wgmma_commit(Decoder& decoder) { emit_control(decoder, Commit{Queue::kProducts}); }

void decode_wgmma_wait(Decoder& decoder) {
  const std::int64_t pending = decoder.immediate(0);
  if (pending < 0 || pending > std::numeric_limits<std::int32_t>::max()) {
    decoder.refuse("the number of groups must be from 0 to 2147483647");
  }
  emit_control(decoder, WaitGroups{.queue = Queue::kProducts, .pending = static_cast<std::uint32_t>(pending)});
}

}  // namespace systole::ptx::matrix
