#pragma once

#include <cstddef>
#include <span>
#include <systole/host/tensor.hpp>
#include <vector>

namespace systole {

/// Every element, exactly.
std::vector<double> to_doubles(const Tensor& tensor);

/// a[m, k] * b[k, n] in f64, dense and row-major. It shares no code with the simulated units.
std::vector<double> reference_product(std::span<const double> a, std::span<const double> b, std::size_t k);

/// [rows, cols] to [cols, rows].
std::vector<double> transposed(std::span<const double> matrix, std::size_t rows);

}  // namespace systole
