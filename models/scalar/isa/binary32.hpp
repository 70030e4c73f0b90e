#pragma once

#include <cstdint>

/// IEEE 754 single precision in integer arithmetic, so that bits and flags owe nothing to the host. Where the standard
/// leaves a choice it is RISC-V's: NaN results are canonical, and tininess is judged after rounding.
namespace systole::riscv::binary32 {

using Bits = std::uint32_t;

inline constexpr Bits kSign = 0x80000000;
inline constexpr Bits kCanonicalNan = 0x7fc00000;

/// As in frm.
enum class Rounding : std::uint8_t { kNearestEven, kTowardZero, kDown, kUp, kNearestAway };

/// As in fflags.
enum Flag : std::uint8_t { kInexact = 1, kUnderflow = 2, kOverflow = 4, kDivideByZero = 8, kInvalid = 16 };

struct Environment {
  Rounding rounding = Rounding::kNearestEven;
  unsigned flags = 0;  ///< Operations only ever add to them.
};

Bits add(Bits a, Bits b, Environment& env);
Bits subtract(Bits a, Bits b, Environment& env);
Bits multiply(Bits a, Bits b, Environment& env);
Bits divide(Bits a, Bits b, Environment& env);
Bits square_root(Bits a, Environment& env);
/// a * b + c, rounded once.
Bits multiply_add(Bits a, Bits b, Bits c, Environment& env);

/// They prefer a number to a NaN, and put -0 below +0.
Bits minimum(Bits a, Bits b, Environment& env);
Bits maximum(Bits a, Bits b, Environment& env);

bool equal(Bits a, Bits b, Environment& env);
bool less(Bits a, Bits b, Environment& env);
bool less_or_equal(Bits a, Bits b, Environment& env);

/// The one-hot result of fclass.
unsigned classify(Bits a);

/// In two's complement. It saturates at -`most_negative` and `most_positive`, which is also what a NaN gives.
std::uint64_t to_integer(Bits a, std::uint64_t most_negative, std::uint64_t most_positive, Environment& env);
Bits from_integer(bool negative, std::uint64_t magnitude, Environment& env);

}  // namespace systole::riscv::binary32
