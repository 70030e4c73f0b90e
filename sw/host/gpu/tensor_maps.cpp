#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <systole/common/errors.hpp>
#include <systole/host/gpu/tensor_maps.hpp>

namespace systole {
namespace {

using Element = ptx::TensorMap::Element;

/// By DataType. The TMA moves all 8-bit types alike.
constexpr std::array<Element, hal::kDataTypes> kElements{Element::kF32, Element::kBf16, Element::kF16, Element::kU8,
                                                         Element::kU8,  Element::kU8,   Element::kU8,  Element::kS32,
                                                         Element::kU32, Element::kS64,  Element::kU64, Element::kU8};

constexpr std::array kSwizzles{0U, 32U, 64U, 128U};

void check_ranks(const TensorMapArgument& argument, const Shape& shape) {
  if (shape.empty() || shape.size() > ptx::TensorMap::kMostDimensions) {
    throw InputError(fmt::format("the shape is {}, but a tensor map has 1 to {} dimensions; give it a shape of its own",
                                 to_text(shape), ptx::TensorMap::kMostDimensions));
  }
  if (argument.box.size() != shape.size()) {
    throw InputError(fmt::format("the box is {} and the shape {}; the box needs a size for each dimension",
                                 to_text(argument.box), to_text(shape)));
  }
  if (!argument.strides.empty() && argument.strides.size() != shape.size() - 1) {
    throw InputError(fmt::format("the strides are {} and the shape {}; give one for each dimension but the innermost",
                                 to_text(argument.strides), to_text(shape)));
  }
  if (std::max(std::ranges::max(shape), std::ranges::max(argument.box)) > UINT32_MAX) {
    throw InputError(fmt::format("the box is {} and the shape {}; each size must fit in 32 bits", to_text(argument.box),
                                 to_text(shape)));
  }
}

}  // namespace

ptx::TensorMap encode_tensor_map(const TensorMapArgument& argument, const Buffer& buffer) {
  const Shape& shape = argument.shape.empty() ? buffer.shape : argument.shape;
  const DataType type = argument.type.value_or(buffer.type);
  check_ranks(argument, shape);
  const auto* swizzle = std::ranges::find(kSwizzles, argument.swizzle);
  if (swizzle == kSwizzles.end()) {
    throw InputError(fmt::format("the swizzle is {}; it must be 0, 32, 64 or 128 bytes", argument.swizzle));
  }
  ptx::TensorMap map;
  map.base = buffer.address + argument.offset;
  map.element = kElements[static_cast<std::size_t>(type)];
  map.swizzle = static_cast<std::uint32_t>(swizzle - kSwizzles.begin());
  map.last_dimension = static_cast<std::uint32_t>(shape.size() - 1);
  Uint128 end = Uint128{argument.offset} + Uint128{shape.back()} * hal::size_of(type);
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const std::size_t axis = shape.size() - 1 - i;
    map.sizes[i] = static_cast<std::uint32_t>(shape[axis]);
    map.box[i] = static_cast<std::uint32_t>(argument.box[axis]);
    map.steps[i] = 1;
    if (i > 0) {
      const Shape inner(shape.end() - static_cast<std::ptrdiff_t>(i), shape.end());
      map.strides[i - 1] = argument.strides.empty() ? dense_size(type, inner).count() : argument.strides[axis];
      end += Uint128{shape[axis] - 1} * map.strides[i - 1];
    }
  }
  if (end > buffer.size().count()) {
    throw InputError(fmt::format("it reaches to byte {:.0f}, but {} has {}; give it a smaller shape, strides or offset",
                                 static_cast<double>(end), buffer.name, buffer.size().count()));
  }
  validate(map);
  return map;
}

}  // namespace systole
