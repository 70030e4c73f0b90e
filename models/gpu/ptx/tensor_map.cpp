#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <systole/common/errors.hpp>
#include <systole/ptx/instruction.hpp>
#include <systole/ptx/memory/combine.hpp>
#include <systole/ptx/tensor_map.hpp>

namespace systole::ptx {
namespace {

// By TensorMap::Element.
constexpr std::array kElementTypes{Type::kU8,  Type::kU16, Type::kU32, Type::kS32,  Type::kU64,  Type::kS64, Type::kF16,
                                   Type::kF32, Type::kF32, Type::kF64, Type::kBf16, Type::kTf32, Type::kTf32};

Type type_of(const TensorMap& map) { return kElementTypes[static_cast<std::size_t>(map.element)]; }

/// How many elements a box takes along a dimension other than the innermost, whose step does not count.
std::uint32_t taken(const TensorMap& map, unsigned dimension) {
  return (map.box[dimension] + map.steps[dimension] - 1) / map.steps[dimension];
}

template <class... Arguments>
void demand(bool holds, fmt::format_string<const Arguments&...> rule, const Arguments&... arguments) {
  if (!holds) {
    throw InputError(fmt::format(rule, arguments...));
  }
}

// The rules are cuTensorMapEncodeTiled's, from cuda.h of CUDA 13.0.
void validate_dimension(const TensorMap& map, unsigned i) {
  demand(map.sizes[i] > 0, "the tensor's size in dimension {} is 0, and must be at least 1", i);
  demand(map.box[i] >= 1 && map.box[i] <= 256, "the box's size in dimension {} is {}, and must be from 1 to 256", i,
         map.box[i]);
  demand(map.steps[i] >= 1 && map.steps[i] <= 8, "the element stride of dimension {} is {}, and must be from 1 to 8", i,
         map.steps[i]);
  if (i > 0) {
    const std::uint64_t stride = map.strides[i - 1];
    demand(stride % 16 == 0, "the stride of dimension {} is {} bytes, and must be a multiple of 16", i, stride);
    demand(stride < 1ULL << 40U, "the stride of dimension {} is {} bytes, and must be below 2^40", i, stride);
  }
}

}  // namespace

unsigned TensorMap::element_size() const { return bits_of(type_of(*this)) / 8; }

std::uint32_t TensorMap::box_bytes() const {
  std::uint32_t bytes = row_bytes();
  for (unsigned i = 1; i <= last_dimension; ++i) {
    bytes *= taken(*this, i);
  }
  return bytes;
}

std::uint64_t TensorMap::filler() const { return fills_with_nan != 0 ? 0x7ff7'7ff7'7ff7'7ff7 : 0; }

void validate(const TensorMap& map) {
  demand(map.last_dimension < TensorMap::kMostDimensions, "the rank is {}, and must be from 1 to 5",
         std::uint64_t{map.last_dimension} + 1);
  const auto element = static_cast<std::uint32_t>(map.element);
  demand(element < kElementTypes.size(), "the element type is number {}, and must be from 0 to 12", element);
  demand(map.interleave == 0, "interleaved layouts are not modelled; the interleave must be none");
  demand(map.swizzle <= 3, "the swizzle is number {}, and must be from 0 to 3: none, or 32, 64 or 128 bytes",
         map.swizzle);
  demand(map.fills_with_nan <= 1, "the fill mode is {}, and must be 0 for zeros or 1 for NaN", map.fills_with_nan);
  demand(map.fills_with_nan == 0 || is_float(type_of(map)),
         "only floats can be filled with NaN, and the elements are {}", name_of(type_of(map)));
  demand(map.base % 16 == 0, "the tensor's address is {:#x}, and must be a multiple of 16", map.base);
  std::uint64_t rows = 1;
  for (unsigned i = 0; i <= map.last_dimension; ++i) {
    validate_dimension(map, i);
    rows *= i == 0 ? 1 : taken(map, i);
  }
  const std::uint32_t row = map.row_bytes();
  demand(row % 16 == 0, "the box's innermost dimension is {} bytes, and must be a multiple of 16", row);
  demand(map.swizzle == 0 || row <= 16U << map.swizzle,
         "the box's innermost dimension is {} bytes, and must be at most the swizzle's {}", row, 16U << map.swizzle);
  constexpr std::uint64_t kMostShared = 228ULL * 1024;
  demand(rows * row <= kMostShared, "the box is {} bytes, and must fit in the {} of an SM's shared memory", rows * row,
         kMostShared);
}

void find_runs(const TensorMap& map, std::span<const std::int32_t> coordinates, std::vector<BoxRun>& runs) {
  runs.clear();
  const std::uint32_t size = map.element_size();
  if (coordinates[0] % static_cast<std::int32_t>(16 / size) != 0) {
    throw Fault(fmt::format("the box's innermost coordinate is {}, and must be a multiple of {}, which is 16 bytes",
                            coordinates[0], 16 / size));
  }
  const std::int64_t left = std::max(coordinates[0], 0);
  const std::int64_t right = std::min<std::int64_t>(std::int64_t{coordinates[0]} + map.box[0], map.sizes[0]);
  if (left >= right) {
    return;
  }
  runs.push_back({map.base + static_cast<Address>(left) * size,
                  static_cast<std::uint32_t>(left - coordinates[0]) * size,
                  static_cast<std::uint32_t>(right - left) * size});

  // Each dimension repeats the runs of those inside it, once for each of its indices that the tensor has.
  std::uint32_t pitch = map.row_pitch();
  for (unsigned i = 1; i <= map.last_dimension; ++i) {
    const std::int64_t start = coordinates[i];
    const std::int64_t step = map.steps[i];
    const std::int64_t first = start < 0 ? (step - 1 - start) / step : 0;
    const std::int64_t end = std::min<std::int64_t>(taken(map, i), (map.sizes[i] - start + step - 1) / step);
    const std::size_t inner = runs.size();
    runs.resize(inner * static_cast<std::size_t>(std::max<std::int64_t>(end - first, 0)));
    for (std::int64_t j = end - 1; j >= first; --j) {
      const Address global = static_cast<Address>(start + j * step) * map.strides[i - 1];
      const std::uint32_t shared = static_cast<std::uint32_t>(j) * pitch;
      BoxRun* const to = runs.data() + static_cast<std::size_t>(j - first) * inner;
      for (std::size_t run = 0; run < inner; ++run) {
        to[run] = {runs[run].global + global, runs[run].shared + shared, runs[run].size};
      }
    }
    pitch *= taken(map, i);
  }
}

void convert_loaded(const TensorMap& map, std::span<std::byte> elements) {
  if (type_of(map) != Type::kTf32) {
    return;
  }
  constexpr std::uint32_t kKept = ~0x1fffU;
  for (std::size_t i = 0; i < elements.size(); i += 4) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &elements[i], sizeof bits);
    bits = std::isnan(std::bit_cast<float>(bits)) ? 0x7fff'e000 : (bits + 0xfff + (bits >> 13U & 1U)) & kKept;
    std::memcpy(&elements[i], &bits, sizeof bits);
  }
}

Combine combine_of(const TensorMap& map, Reduction reduction) {
  const Type type = type_of(map);
  if (reduction == Reduction::kAnd || reduction == Reduction::kOr || reduction == Reduction::kXor) {
    const bool applies = !is_float(type) && bits_of(type) >= 32;
    return applies ? combine_for(reduction, bits_of(type) == 32 ? Type::kB32 : Type::kB64) : nullptr;
  }
  const auto among = [&](std::initializer_list<Type> types) { return std::ranges::count(types, type) > 0; };
  using enum Type;
  switch (reduction) {
    case Reduction::kAdd:
      return among({kU32, kS32, kU64, kF16, kBf16, kF32, kF64}) ? combine_for(reduction, type) : nullptr;
    case Reduction::kMin:
    case Reduction::kMax:
      return among({kU32, kS32, kU64, kS64, kF16, kBf16}) ? combine_for(reduction, type) : nullptr;
    case Reduction::kIncrement:
    case Reduction::kDecrement:
      return type == kU32 ? combine_for(reduction, type) : nullptr;
    default:
      return nullptr;
  }
}

}  // namespace systole::ptx
