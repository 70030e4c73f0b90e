#pragma once

#include <systole/host/attention/attention_problem.hpp>

namespace systole {

/// The most f32 roundings that a kernel puts one term through.
struct AttentionRoundings {
  std::uint64_t score;  ///< On its way into a q . k.
  std::uint64_t sum;    ///< On its way into a row's sum of weights, or of weighted values; rescaling included.
  double least_weight = 0x1p-132;  ///< Relative to the greatest, what a weight may lose by underflow in f32.
};

/// Compares o with an f64 reference, within the bound that docs/attention.md gives, and says what is wrong.
std::optional<std::string> check_attention(const AttentionProblem& problem, const AttentionRoundings& roundings,
                                           const Tensors& tensors);

}  // namespace systole
