#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <models/numerics/samples.hpp>
#include <random>
#include <systole/common/errors.hpp>
#include <systole/numerics/convert.hpp>
#include <systole/ptx/instruction.hpp>
#include <systole/ptx/matrix/descriptor.hpp>
#include <systole/ptx/tensor_map.hpp>

namespace systole::ptx::matrix {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

float factor_at(Type type, const Tile& tile, std::size_t row, std::size_t k) {
  const std::size_t bit = row * 128 + k * bits_of(type);
  const std::byte* at = &tile.bytes[bit / 8];
  const auto as = [&](DataType format) { return static_cast<float>(load_element(format, at)); };
  switch (type) {
    case Type::kF16:
      return as(DataType::kF16);
    case Type::kBf16:
      return as(DataType::kBf16);
    case Type::kE4m3:
      return as(DataType::kF8E4M3);
    case Type::kE5m2:
      return as(DataType::kF8E5M2);
    case Type::kTf32:
      return std::bit_cast<float>(std::bit_cast<std::uint32_t>(as(DataType::kF32)) & ~0x1fffU);
    default:
      const int code = std::to_integer<int>(*at) >> (bit % 8) & ((1 << bits_of(type)) - 1);
      return static_cast<float>(is_signed(type) ? code - (code >> (bits_of(type) - 1) << bits_of(type)) : code);
  }
}

std::uint32_t word_at(const Tile& tile, std::size_t lane) {
  std::uint32_t word = 0;
  std::memcpy(&word, &tile.bytes[4 * lane], sizeof word);
  return word;
}

/// From one tile each of A and B and those of C, in that order.
std::uint32_t plain_sum(const Form& form, const std::array<Tile, 4>& tiles, std::size_t lane, std::size_t half) {
  const std::uint32_t start = word_at(tiles[form.c == Type::kF16 ? 2 : 2 + half], lane);
  float sum = form.c == Type::kF16 ? from_half(start >> (16 * half)) : std::bit_cast<float>(start);
  sum = form.c == Type::kS32 ? 0 : sum;
  for (std::size_t k = 0; k < tile_depth(form.a); ++k) {
    sum = std::fma(factor_at(form.a, tiles[0], lane / 4, k), factor_at(form.b, tiles[1], lane % 4 * 2 + half, k), sum);
  }
  if (form.d == Type::kS32) {
    return start + static_cast<std::uint32_t>(static_cast<int>(sum));
  }
  if (form.d == Type::kF16) {
    return to_half(sum);
  }
  return std::isnan(sum) ? 0x7fff'ffff : std::bit_cast<std::uint32_t>(sum);
}

void check_random_product(const Form& form, bool b_transposed, std::mt19937& random) {
  std::array<Tile, 4> tiles{};
  for (Tile& tile : tiles) {
    std::ranges::generate(tile.bytes, [&] { return static_cast<std::byte>(random()); });
  }
  const Tile b = b_transposed ? transposed(tiles[1].bytes.data()) : tiles[1];
  const std::array<const std::byte*, 4> in{tiles[0].bytes.data(), b.bytes.data(), tiles[2].bytes.data(),
                                           tiles[3].bytes.data()};
  samples::on_every_target([&] {
    std::array<Tile, 2> d{};
    const std::array out{d[0].bytes.data(), d[1].bytes.data()};
    multiply(form, {.a = in.data(), .b = &in[1], .c = &in[2], .d = out.data(), .b_transposed = b_transposed});
    for (std::size_t i = 0; i < 64; ++i) {
      const std::uint32_t sum =
          form.d == Type::kF16 ? word_at(d[0], i / 2) >> (i % 2 * 16) & 0xffffU : word_at(d[i % 2], i / 2);
      ASSERT_EQ(sum, plain_sum(form, tiles, i / 2, i % 2)) << name_of(form.a) << " to " << name_of(form.d);
    }
  });
}

TEST(TensorCore, EveryHostFusesAnyBitsInTheOrderOfK) {
  using enum Type;
  const std::vector<std::array<Type, 3>> forms{
      {kF16, kF16, kF32},   {kF16, kF16, kF16}, {kBf16, kBf16, kF32}, {kTf32, kTf32, kF32}, {kE4m3, kE5m2, kF32},
      {kE5m2, kE4m3, kF16}, {kS8, kU8, kS32},   {kU8, kS8, kS32},     {kS4, kU4, kS32},     {kU4, kS4, kS32}};
  std::mt19937 random(1);
  for (const auto& [a, b, sums] : forms) {
    for (int round = 0; round < 20; ++round) {
      check_random_product({a, b, sums, sums, 1, 1, 1, Manner::kPlain}, bits_of(b) == 16 && round % 2 == 1, random);
    }
  }
}

TEST(TensorCore, ADescriptorMayReachTheLastByteOfSharedMemoryButNoFurther) {
  const std::vector<std::byte> shared(kSharedStart + 128);
  Tile tile{};
  const auto from = [&](std::uint64_t start) { gather({start >> 4U, true, 'B'}, shared, 0, 1, 1, &tile); };
  EXPECT_NO_THROW(from(kSharedStart));
  EXPECT_THAT([&] { from(kSharedStart + 16); }, ThrowsMessage<Fault>(HasSubstr("reaches shared address 0x480")));
  EXPECT_THAT([&] { from(0); }, ThrowsMessage<Fault>(HasSubstr("descriptor of B (start 0x0,")));
}

TensorMap good_map() {
  return {.base = 0x1000,
          .strides = {256},
          .sizes = {100, 50},
          .box = {64, 8},
          .steps = {1, 1},
          .last_dimension = 1,
          .element = TensorMap::Element::kU16,
          .swizzle = 3};
}

TEST(TensorMap, EachBrokenRuleIsNamed) {
  const std::vector<std::pair<void (*)(TensorMap&), const char*>> cases{
      {[](TensorMap& map) { map.base += 8; }, "address is 0x1008, and must be a multiple of 16"},
      {[](TensorMap& map) { map.strides[0] = 200; }, "dimension 1 is 200 bytes, and must be a multiple of 16"},
      {[](TensorMap& map) { map.strides[0] = 1ULL << 40U; }, "below 2^40"},
      {[](TensorMap& map) { map.last_dimension = 5; }, "the rank is 6"},
      {[](TensorMap& map) { map.sizes[1] = 0; }, "size in dimension 1 is 0"},
      {[](TensorMap& map) { map.box[1] = 257; }, "dimension 1 is 257, and must be from 1 to 256"},
      {[](TensorMap& map) { map.box[0] = 0; }, "dimension 0 is 0, and must be from 1 to 256"},
      {[](TensorMap& map) { map.box[0] = 12; }, "24 bytes, and must be a multiple of 16"},
      {[](TensorMap& map) { map.swizzle = 2; }, "128 bytes, and must be at most the swizzle's 64"},
      {[](TensorMap& map) { map.swizzle = 4; }, "swizzle is number 4"},
      {[](TensorMap& map) { map.steps[1] = 9; }, "element stride of dimension 1 is 9"},
      {[](TensorMap& map) { map.element = TensorMap::Element{13}; }, "element type is number 13"},
      {[](TensorMap& map) { map.interleave = 1; }, "interleaved layouts are not modelled"},
      {[](TensorMap& map) { map.fills_with_nan = 1; }, "only floats can be filled with NaN"},
      {[](TensorMap& map) {
         map.last_dimension = 4;
         map.sizes = map.box = {64, 256, 256, 256, 256};
         map.steps.fill(1);
       },
       "the box is 549755813888 bytes"},
  };
  EXPECT_NO_THROW(validate(good_map()));
  for (const auto& [spoil, message] : cases) {
    TensorMap map = good_map();
    spoil(map);
    EXPECT_THAT([&] { validate(map); }, ThrowsMessage<InputError>(HasSubstr(message)));
  }
}

/// The shared and the global address of each element inside the tensor, one at a time.
std::vector<std::pair<std::uint32_t, Address>> walk_box(const TensorMap& map, std::span<const std::int32_t> corner) {
  std::vector<std::pair<std::uint32_t, Address>> elements;
  for (std::uint32_t i = 0; i < map.box_bytes() / 2; ++i) {
    Address global = map.base;
    bool inside = true;
    std::uint32_t rest = i;
    for (std::size_t d = 0; d < corner.size(); ++d) {
      const std::uint32_t count = (map.box[d] + map.steps[d] - 1) / map.steps[d];
      const std::int64_t at = std::int64_t{corner[d]} + std::int64_t{rest % count} * map.steps[d];
      rest /= count;
      inside = inside && at >= 0 && at < map.sizes[d];
      global += static_cast<Address>(at) * (d == 0 ? 2 : map.strides[d - 1]);
    }
    if (inside) {
      elements.emplace_back(i / map.box[0] * (map.swizzle == 0 ? 2 * map.box[0] : 128) + i % map.box[0] * 2, global);
    }
  }
  return elements;
}

TEST(TensorMap, RunsCoverTheElementsInsideTheTensorInOrder) {
  std::mt19937 random(2);
  const auto below = [&](std::uint32_t limit) { return static_cast<std::uint32_t>(random() % limit); };
  std::vector<BoxRun> runs;
  for (int round = 0; round < 500; ++round) {
    TensorMap map = good_map();
    map.last_dimension = below(5);
    map.swizzle = 3 * below(2);
    map.sizes[0] = 1 + below(40);
    map.box[0] = 8 + 8 * below(3);
    std::vector corner{8 * (static_cast<std::int32_t>(below(5)) - 2)};
    for (unsigned d = 1; d <= map.last_dimension; ++d) {
      map.sizes[d] = 1 + below(9);
      map.box[d] = 1 + below(6);
      map.steps[d] = 1 + below(3);
      map.strides[d - 1] = Address{16} * below(1000);
      corner.push_back(round % 50 == 0 ? std::numeric_limits<std::int32_t>::max() : static_cast<int>(below(9)) - 4);
    }
    find_runs(map, corner, runs);
    std::vector<std::pair<std::uint32_t, Address>> elements;
    for (const BoxRun& run : runs) {
      for (std::uint32_t byte = 0; byte < run.size; byte += 2) {
        elements.emplace_back(run.shared + byte, run.global + byte);
      }
    }
    ASSERT_EQ(elements, walk_box(map, corner)) << "round " << round;
  }
}

}  // namespace
}  // namespace systole::ptx::matrix
