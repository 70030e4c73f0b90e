#include <algorithm>
#include <systole/ptx/matrix/families.hpp>
#include <systole/ptx/matrix/wmma_fragments.hpp>

namespace systole::ptx::matrix {
namespace {

/// Nothing if the type, of a factor or of the sums, lacks the shape.
std::optional<Architecture> least_for_wmma(const Shape& shape, Type type, bool sums) {
  using enum Type;
  const auto among = [&](std::initializer_list<Type> factors, std::initializer_list<Type> totals) {
    return std::ranges::count(sums ? totals : factors, type) > 0;
  };
  if (shape == Shape{16, 16, 16} || shape == Shape{32, 8, 16} || shape == Shape{8, 32, 16}) {
    if (among({kF16}, {kF16, kF32})) {
      return 70;
    }
    if (among({kS8, kU8}, {kS32})) {
      return 72;
    }
    return among({kBf16}, {}) ? std::optional(80) : std::nullopt;
  }
  if ((shape == Shape{16, 16, 8} && among({kTf32}, {kF32})) || (shape == Shape{8, 8, 4} && among({kF64}, {kF64}))) {
    return 80;
  }
  if ((shape == Shape{8, 8, 32} && among({kS4, kU4}, {kS32})) || (shape == Shape{8, 8, 128} && among({kB1}, {kS32}))) {
    return 75;
  }
  return std::nullopt;
}

/// Tensor cores take 16 rows of floats at once, so with only 8 they work out the transposed product.
bool is_turned(const Shape& shape) { return shape.n == 32; }

/// The fragment's registers as mma lists them: down the columns, or along the rows for a turned product.
std::vector<Operand> in_mma_order(const Fragment& fragment, const std::vector<Operand>& registers, bool by_columns) {
  std::vector<std::size_t> order(fragment.tiles.size());
  for (std::size_t i = 0; i < order.size(); ++i) {
    order[i] = i;
  }
  std::ranges::sort(order, {}, [&](std::size_t i) {
    const auto [row, column] = fragment.tiles[i];
    return by_columns ? std::pair(column, row) : std::pair(row, column);
  });
  std::vector<Operand> ordered;
  for (const std::size_t tile : order) {
    for (std::size_t i = 0; i < fragment.registers_per_tile(); ++i) {
      ordered.push_back(registers[tile * fragment.registers_per_tile() + i]);
    }
  }
  return ordered;
}

Form take_wmma_types(Decoder& decoder) {
  Form form{};
  const auto types = std::ranges::count_if(decoder.modifiers(), [](auto x) { return type_named(x).has_value(); });
  form.d = take_sum_type(decoder);
  form.a = types > 2 ? take_factor_type(decoder) : Type::kF16;
  form.b = types > 2 ? take_factor_type(decoder) : Type::kF16;
  form.c = take_sum_type(decoder);
  form.manner = take_manner(decoder, form.a);
  check_types(decoder, form);
  if (form.a != form.b) {
    decoder.refuse("A and B must have one type");
  }
  return form;
}

}  // namespace

Fragment fragment_of(const Decoder& decoder, Role role, const Shape& shape, Type type) {
  const bool sums = role == Role::kSums;
  const auto least = least_for_wmma(shape, type, sums);
  if (!least) {
    decoder.refuse(name_of(shape) + " has no such matrix of ." + std::string(ptx::name_of(type)));
  }
  decoder.needs(*least);
  Fragment fragment{.type = type,
                    .rows = role == Role::kB ? shape.k : shape.m,
                    .columns = role == Role::kA ? shape.k : shape.n,
                    .transposed = role == Role::kB || (sums && is_turned(shape)),
                    .run = sums ? 2 : tile_depth(type) / 4,
                    .tiles = {},
                    .registers = 0};
  const unsigned height = fragment.transposed ? fragment.columns : fragment.rows;
  const unsigned width = fragment.transposed ? fragment.rows : fragment.columns;
  // Each mma takes 16 rows of its left factor, and 8 of its right one.
  const bool right = !sums && (role == Role::kB) != is_turned(shape);
  const unsigned band = std::min(height, right ? 8U : 16U);
  for (unsigned top = 0; top < height; top += band) {
    for (unsigned x = 0; x < width; x += 4 * fragment.run) {
      for (unsigned y = top; y < top + band; y += kTileRows) {
        fragment.tiles.push_back(fragment.transposed ? Fragment::Corner{x, y} : Fragment::Corner{y, x});
      }
    }
  }
  const auto filled = static_cast<unsigned>(fragment.tiles.size()) * fragment.registers_per_tile();
  fragment.registers = !sums && type == Type::kF16 ? 8 : filled;
  return fragment;
}

void decode_wmma_mma(Decoder& decoder) {
  take_aligned(decoder);
  const Shape shape = take_shape(decoder);
  const bool a_by_rows = take_layout(decoder);
  const bool b_by_rows = take_layout(decoder);
  Form form = take_wmma_types(decoder);
  if (bits_of(form.a) < 8 && (!a_by_rows || b_by_rows)) {
    decoder.refuse("elements of under a byte have only the layouts .row.col");
  }
  const bool turned = is_turned(shape);
  const auto read = [&](std::size_t operand, Role role, Type type) {
    const Fragment fragment = fragment_of(decoder, role, shape, type);
    return in_mma_order(fragment, decoder.inputs(operand, register_type(type), fragment.registers), !turned);
  };
  auto inputs = read(1, Role::kA, form.a);
  auto right = read(2, Role::kB, form.b);
  if (turned) {
    std::swap(inputs, right);
  }
  append(inputs, right);
  append(inputs, read(3, Role::kSums, form.c));
  form.rows = static_cast<std::uint8_t>((turned ? shape.n : shape.m) / kTileRows);
  form.columns = static_cast<std::uint8_t>((turned ? shape.m : shape.n) / kTileRows);
  form.depth = static_cast<std::uint8_t>(shape.k / tile_depth(form.a));
  const Fragment d = fragment_of(decoder, Role::kSums, shape, form.d);
  auto outputs = in_mma_order(d, decoder.outputs(0, register_type(form.d), d.registers), !turned);
  decoder.emit(warp_product(form, std::move(outputs), std::move(inputs)));
}

}  // namespace systole::ptx::matrix
