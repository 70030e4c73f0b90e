#pragma once

#include <optional>
#include <string>
#include <systole/host/collective/collective.hpp>
#include <systole/host/tensor.hpp>

namespace systole {

/// Compares y with what the collective makes of x, and says what is wrong. Both have a row for each rank, and x's may
/// be short of the input, whose rest is zeros. A float's sum may have been rounded to its type `roundings` times on the
/// way from any one term; all else but a float's product must be exact.
std::optional<std::string> check_collective(const Collective& collective, unsigned roundings, const Tensor& x,
                                            const Tensor& y);

}  // namespace systole
