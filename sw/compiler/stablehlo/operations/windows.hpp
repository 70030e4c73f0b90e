#pragma once

#include <systole/compiler/stablehlo/lowering/arrays.hpp>

namespace systole::compiler::stablehlo {

/// How a window slides along one axis.
struct WindowAxis {
  std::uint64_t size = 1;
  std::uint64_t stride = 1;
  std::uint64_t dilation = 1;
  Builder::Padding padding{};

  bool is_idle() const {
    return size == 1 && stride == 1 && padding.low == 0 && padding.high == 0 && padding.interior == 0;
  }
};

using Window = std::vector<WindowAxis>;

/// From the attributes of a convolution or a reduction, for a window of those sizes.
Window window_of(const Attribute& attributes, const Shape& sizes);

/// [places..., window...], a view of x once it is padded.
Array windows_of(Builder& builder, const Array& x, const Array& fill, const Window& window);

}  // namespace systole::compiler::stablehlo
