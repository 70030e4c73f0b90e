#pragma once

#include <systole/host/attention/attention_problem.hpp>

namespace systole {

/// The most f32 roundings that a kernel puts one term through.
struct AttentionRoundings {
  std::uint64_t score;  ///< On its way into a q . k.
  std::uint64_t sum;    ///< On its way into a row's sum of weights, or of weighted values; rescaling included.
};

/// Compares o with an f64 reference, within the bound that docs/attention.md gives, and says what is wrong.
std::optional<std::string> check_attention(const AttentionProblem& problem, const AttentionRoundings& roundings,
                                           const Tensors& tensors);

}  // namespace systole
