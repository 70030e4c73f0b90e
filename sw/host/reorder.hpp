#pragma once

#include <span>
#include <systole/host/tensor.hpp>

namespace systole {

/// Reverses the bytes of each element, of 1, 2, 4 or 8 bytes.
void swap_byte_order(std::span<std::byte> bytes, std::size_t element_size);

/// Puts right a tensor whose bytes are in Fortran's order.
void from_column_major(Tensor& tensor);

}  // namespace systole
