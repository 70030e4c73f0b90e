#include <algorithm>
#include <cstring>
#include <systole/ptx/matrix/families.hpp>
#include <systole/ptx/matrix/forms.hpp>

namespace systole::ptx::matrix {
namespace {

struct MmaShape {
  Type type;  ///< Stands for all that mix with it.
  unsigned m;
  unsigned k;
  bool sparse;
  Architecture least;
};

// clang-format off
constexpr auto kMmaShapes = std::to_array<MmaShape>({
    {Type::kF16, 16, 8, false, 75},   {Type::kF16, 16, 16, false, 80},
    {Type::kBf16, 16, 8, false, 80},  {Type::kBf16, 16, 16, false, 80},
    {Type::kTf32, 16, 4, false, 80},  {Type::kTf32, 16, 8, false, 80},
    {Type::kE4m3, 16, 16, false, 89}, {Type::kE4m3, 16, 32, false, 89},
    {Type::kF64, 8, 4, false, 80},    {Type::kF64, 16, 4, false, 90},
    {Type::kF64, 16, 8, false, 90},   {Type::kF64, 16, 16, false, 90},
    {Type::kS8, 8, 16, false, 75},    {Type::kS8, 16, 16, false, 80},  {Type::kS8, 16, 32, false, 80},
    {Type::kS4, 8, 32, false, 75},    {Type::kS4, 16, 32, false, 80},  {Type::kS4, 16, 64, false, 80},
    {Type::kB1, 8, 128, false, 75},   {Type::kB1, 16, 128, false, 80}, {Type::kB1, 16, 256, false, 80},
    {Type::kF16, 16, 16, true, 80},   {Type::kF16, 16, 32, true, 80},
    {Type::kBf16, 16, 16, true, 80},  {Type::kBf16, 16, 32, true, 80},
    {Type::kTf32, 16, 8, true, 80},   {Type::kTf32, 16, 16, true, 80},
    {Type::kE4m3, 16, 64, true, 89},
    {Type::kS8, 16, 32, true, 80},    {Type::kS8, 16, 64, true, 80},
    {Type::kS4, 16, 64, true, 80},    {Type::kS4, 16, 128, true, 80},
});
// clang-format on

Type family_of(Type type) {
  switch (type) {
    case Type::kE5m2:
      return Type::kE4m3;
    case Type::kU8:
      return Type::kS8;
    case Type::kU4:
      return Type::kS4;
    default:
      return type;
  }
}

void check_mma_shape(const Decoder& decoder, Type type, const Shape& shape, bool sparse) {
  std::string known;
  for (const MmaShape& row : kMmaShapes) {
    if (row.type == family_of(type) && row.sparse == sparse) {
      if (shape == Shape{row.m, 8, row.k}) {
        decoder.needs(row.least);
        return;
      }
      known.append(" ").append(name_of(Shape{row.m, 8, row.k}));
    }
  }
  decoder.refuse(std::string(".").append(ptx::name_of(type)) +
                 (known.empty() ? " has no sparse form" : " has no shape " + name_of(shape) + "; it has" + known));
}

// The largest are wmma's: 8 registers of A, 4 of B and 8 of C.
constexpr std::size_t kMostInputs = 20;
constexpr std::size_t kMostOutputs = 8;

template <bool kSparse>
void run_warp_product(const Instruction& instruction, const Lanes& lanes) {
  require_whole_warp(lanes);
  const auto form = std::bit_cast<Form>(instruction.modes);
  std::array<const std::byte*, kMostInputs> inputs;
  std::ranges::transform(instruction.inputs, inputs.begin(), [&](const Operand& x) { return lanes.at<std::byte>(x); });

  // An output may be any of the inputs, so the sums are staged.
  const std::size_t tiles = form.d == Type::kF64 ? 2 : 1;
  std::array<Tile, kMostOutputs> staged;
  std::array<std::byte*, kMostOutputs> outputs;
  for (std::size_t i = 0; i < instruction.outputs.size(); ++i) {
    outputs[i] = reinterpret_cast<std::byte*>(staged.data()) + i * tiles * kTileBytes;
  }
  const std::byte* const* b = inputs.data() + form.a_registers() / (kSparse ? 2 : 1);
  TileLists lists{.a = inputs.data(), .b = b, .c = b + form.b_registers(), .d = outputs.data()};
  if constexpr (kSparse) {
    std::array<Tile, 8> dense;
    std::array<const std::byte*, dense.size()> a;
    std::ranges::transform(dense, a.begin(), [](const Tile& tile) { return tile.bytes.data(); });
    spread_sparse(form.a, form.depth / 2U, inputs.data(), lanes.at<std::uint32_t>(instruction.inputs.end()[-2]),
                  *lanes.at<std::uint32_t>(instruction.inputs.back()), dense.data());
    lists.a = a.data();
    multiply(form, lists);
  } else {
    multiply(form, lists);
  }
  for (std::size_t i = 0; i < instruction.outputs.size(); ++i) {
    std::memcpy(lanes.at<std::byte>(instruction.outputs[i]), outputs[i], tiles * kTileBytes);
  }
}

}  // namespace

Instruction warp_product(const Form& form, std::vector<Operand> outputs, std::vector<Operand> inputs) {
  return {
      .execute = run_warp_product<false>,
      .modes = as_modes(form),
      .outputs = std::move(outputs),
      .inputs = std::move(inputs),
      .cost = {.pipe = Pipe::kTensor},
      .product = {.type = form.a, .multiply_adds = 64U * form.rows * form.columns * form.depth * tile_depth(form.a)},
      .company = Company::kWarp};
}

void decode_mma(Decoder& decoder) {
  refuse_later_forms(decoder);
  const bool sparse = decoder.take_one_of({"sp", "sp::ordered_metadata"}).has_value();
  take_aligned(decoder);
  const Shape shape = take_shape(decoder);
  if (!sparse && shape == Shape{8, 8, 4} && std::ranges::count(decoder.modifiers(), "f16") > 0) {
    decode_quad_pairs(decoder);
    return;
  }
  if (!take_layout(decoder) || take_layout(decoder)) {
    decoder.refuse("this shape has only the layouts .row.col");
  }
  Form form{};
  form.d = take_sum_type(decoder);
  form.a = take_factor_type(decoder);
  form.b = take_factor_type(decoder);
  form.c = take_sum_type(decoder);
  form.manner = take_manner(decoder, form.a);
  check_types(decoder, form);
  check_mma_shape(decoder, form.a, shape, sparse);
  if (form.c != form.d) {
    decoder.refuse("in this shape C and D must have one type");
  }
  if (sparse && form.d == Type::kF16 && form.a != Type::kF16) {
    decoder.refuse("up to sm_90a, sparse products of 8-bit floats are summed as .f32");
  }
  form.rows = static_cast<std::uint8_t>(shape.m / kTileRows);
  form.columns = 1;
  form.depth = static_cast<std::uint8_t>(shape.k / tile_depth(form.a));

  auto inputs = decoder.inputs(1, register_type(form.a), form.a_registers() / (sparse ? 2 : 1));
  append(inputs, decoder.inputs(2, register_type(form.b), form.b_registers()));
  append(inputs, decoder.inputs(3, register_type(form.c), form.sum_registers(form.c)));
  if (sparse) {
    add_sparsity(decoder, 4, form.a, form.depth / 2U, inputs);
  }
  Instruction product =
      warp_product(form, decoder.outputs(0, register_type(form.d), form.sum_registers(form.d)), std::move(inputs));
  if (sparse) {
    product.execute = run_warp_product<true>;
    product.product.sparse = true;
  }
  decoder.emit(std::move(product));
}

}  // namespace systole::ptx::matrix
