#pragma once

#include <systole/host/job.hpp>

// Each compares y with a reference in f64, within the bound of docs/vector.md, whatever platform made it.
namespace systole {

/// The most f32 roundings that a kernel puts a term through.
struct RowRoundings {
  std::uint64_t sum;           ///< On its way into its row's sum.
  std::uint64_t exponent = 1;  ///< Of x - max, on its way into softmax's exponential.
};

std::optional<std::string> check_softmax(const Tensors& tensors, const RowRoundings& roundings);
std::optional<std::string> check_rmsnorm(const Tensors& tensors, const RowRoundings& roundings);

/// `depth` is RowRoundings::sum.
inline std::optional<std::string> check_softmax(const Tensors& tensors, std::uint64_t depth) {
  return check_softmax(tensors, RowRoundings{depth});
}
inline std::optional<std::string> check_rmsnorm(const Tensors& tensors, std::uint64_t depth) {
  return check_rmsnorm(tensors, RowRoundings{depth});
}

/// Floats must be correctly rounded, and integers wrap.
std::optional<std::string> check_add(const Tensors& tensors);

/// Bit for bit.
std::optional<std::string> check_copy(const Tensors& tensors);

}  // namespace systole
