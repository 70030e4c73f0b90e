#pragma once

#include <systole/host/job.hpp>
#include <systole/mxu/array.hpp>

namespace systole {

/// The error allowed for each unit of the sum of the products' magnitudes.
double matmul_error_bound(const hal::MxuCommand& product, const ArrayConfig& array);

/// Compares c with a * b in f64, within the bound of docs/numerics.md. Integers must be exact.
std::optional<std::string> check_matmul(const hal::MxuCommand& product, const ArrayConfig& array,
                                        const Tensors& tensors);

/// The same, where a sum may be off by `relative` times the sum of its products' magnitudes.
std::optional<std::string> check_matmul(const hal::MxuCommand& product, double relative, const Tensors& tensors);

}  // namespace systole
