#include <cmath>
#include <cstring>
#include <systole/ptx/matrix/families.hpp>
#include <systole/ptx/matrix/forms.hpp>

// mma.m8n8k4 on f16 is four products. Product q belongs to the lanes from 4q on and from 16 + 4q on, four of each.
namespace systole::ptx::matrix {
namespace {

// The bits of modes[0].
constexpr std::uint32_t kAByRows = 1;
constexpr std::uint32_t kBByRows = 2;
constexpr std::uint32_t kHalfC = 4;
constexpr std::uint32_t kHalfD = 8;

struct QuadPlace {
  unsigned lane;
  unsigned element;
};

float half_at(const Lanes& lanes, const Operand* fragment, QuadPlace place) {
  return from_half(lanes.at<std::uint32_t>(fragment[place.element / 2])[place.lane] >> (place.element % 2 * 16));
}

/// `index` is a row of A or a column of B.
QuadPlace factor_place(unsigned product, unsigned index, unsigned k, bool lane_holds_all_k) {
  const unsigned quad = 4 * product + index / 4 * 16;
  return lane_holds_all_k ? QuadPlace{quad + index % 4, k} : QuadPlace{quad + k, index % 4};
}

QuadPlace sum_place(unsigned product, unsigned row, unsigned column, bool halves) {
  const unsigned quad = 4 * product + row / 4 * 16;
  return halves ? QuadPlace{quad + row % 4, column}
                : QuadPlace{quad + (row & 1U) + (column & 2U), (column & 5U) + (row & 2U)};
}

void run_quad_pairs(const Instruction& instruction, const Lanes& lanes) {
  require_whole_warp(lanes);
  const auto has = [&](std::uint32_t bit) { return (instruction.modes[0] & bit) != 0; };
  const Operand* const a = instruction.inputs.data();
  const Operand* const b = a + 2;
  const Operand* const c = b + 2;
  std::array<std::array<std::uint32_t, kLanes>, 8> d{};
  for (unsigned i = 0; i < 4 * 64; ++i) {
    const unsigned product = i / 64;
    const unsigned row = i / 8 % 8;
    const unsigned column = i % 8;
    const QuadPlace from = sum_place(product, row, column, has(kHalfC));
    float sum = has(kHalfC) ? half_at(lanes, c, from)
                            : std::bit_cast<float>(lanes.at<std::uint32_t>(c[from.element])[from.lane]);
    for (unsigned k = 0; k < 4; ++k) {
      sum = std::fma(half_at(lanes, a, factor_place(product, row, k, has(kAByRows))),
                     half_at(lanes, b, factor_place(product, column, k, !has(kBByRows))), sum);
    }
    const QuadPlace to = sum_place(product, row, column, has(kHalfD));
    if (has(kHalfD)) {
      d[to.element / 2][to.lane] |= std::uint32_t{to_half(sum)} << (to.element % 2 * 16);
    } else {
      d[to.element][to.lane] = std::isnan(sum) ? kSumNan : std::bit_cast<std::uint32_t>(sum);
    }
  }
  for (std::size_t i = 0; i < instruction.outputs.size(); ++i) {
    std::memcpy(lanes.at<std::byte>(instruction.outputs[i]), d[i].data(), sizeof d[i]);
  }
}

}  // namespace

void decode_quad_pairs(Decoder& decoder) {
  decoder.needs(70);
  std::uint32_t mode = take_layout(decoder) ? kAByRows : 0;
  mode |= take_layout(decoder) ? kBByRows : 0;
  const Type d = decoder.take_type({Type::kF16, Type::kF32});
  decoder.take_type({Type::kF16});
  decoder.take_type({Type::kF16});
  const Type c = decoder.take_type({Type::kF16, Type::kF32});
  if (c == Type::kF32 && d == Type::kF16) {
    decoder.refuse("with C in .f32, D must be .f32 too");
  }
  mode |= (c == Type::kF16 ? kHalfC : 0) | (d == Type::kF16 ? kHalfD : 0);
  auto inputs = decoder.inputs(1, Type::kB32, 2);
  append(inputs, decoder.inputs(2, Type::kB32, 2));
  append(inputs, decoder.inputs(3, register_type(c), bits_of(c) / 4));
  decoder.emit({.execute = run_quad_pairs,
                .modes = {mode},
                .outputs = decoder.outputs(0, register_type(d), bits_of(d) / 4),
                .inputs = std::move(inputs),
                .cost = {.pipe = Pipe::kTensor},
                .product = {.type = Type::kF16, .multiply_adds = 4 * 8 * 8 * 4},
                .company = Company::kWarp});
}

}  // namespace systole::ptx::matrix
