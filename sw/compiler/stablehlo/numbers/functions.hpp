#pragma once

#include <systole/compiler/stablehlo/numbers/lanes.hpp>

// Functions of f32 that lanes do not have, made from those that they do.
namespace systole::compiler::stablehlo::functions {

Lanes round_away(const Lanes& x);
Lanes asin(const Lanes& x);
Lanes acos(const Lanes& x);
Lanes atan(const Lanes& x);
Lanes sinh(const Lanes& x);
Lanes cosh(const Lanes& x);
Lanes asinh(const Lanes& x);
Lanes acosh(const Lanes& x);
Lanes atanh(const Lanes& x);
Lanes erfc(const Lanes& x);
Lanes erf_inv(const Lanes& x);
Lanes lgamma(const Lanes& x);
Lanes digamma(const Lanes& x);
Lanes zeta(const Lanes& x, const Lanes& q);
Lanes polygamma(const Lanes& n, const Lanes& x);
Lanes bessel_i1e(const Lanes& x);

}  // namespace systole::compiler::stablehlo::functions
