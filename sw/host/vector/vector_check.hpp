#pragma once

#include <systole/host/job.hpp>

// Each compares y with a reference in f64, within the bound of docs/vector.md, whatever platform made it.
namespace systole {

/// `depth` is the most f32 roundings between a term and its row's sum.
std::optional<std::string> check_softmax(const Tensors& tensors, std::uint64_t depth);
std::optional<std::string> check_rmsnorm(const Tensors& tensors, std::uint64_t depth);

/// Floats must be correctly rounded, and integers wrap.
std::optional<std::string> check_add(const Tensors& tensors);

/// Bit for bit.
std::optional<std::string> check_copy(const Tensors& tensors);

}  // namespace systole
