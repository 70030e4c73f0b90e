#pragma once

#include <cstddef>
#include <span>
#include <systole/numerics/data_type.hpp>

namespace systole {

// Everything here rounds to nearest even, keeps subnormals, and writes each type's one canonical NaN. What is too large
// for a float type becomes Inf, or NaN in f8e4m3, which has no Inf. Buffers need no alignment.

/// Converts among the float types. Throws std::invalid_argument for another type or unequal numbers of elements.
void convert(DataType from, std::span<const std::byte> source, DataType to, std::span<std::byte> destination);

/// One element of any type. Exact, but for 64-bit integers beyond 2^53.
double load_element(DataType type, const std::byte* element);

/// Writes one element of any type, with one rounding. Integers saturate, and take NaN as 0.
void store_element(DataType type, double value, std::byte* element);

}  // namespace systole
