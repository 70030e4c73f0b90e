// The M extension.

#include <array>
#include <limits>
#include <systole/scalar/isa/operands.hpp>
#include <type_traits>

namespace systole::riscv {
namespace {

template <class T>
T multiply(T a, T b) {
  return a * b;
}

/// Widening extends each operand by its own type's sign, and the product is right modulo 2^128.
template <class A, class B>
U64 multiply_high(U64 a, U64 b) {
  return static_cast<U64>((static_cast<Uint128>(static_cast<A>(a)) * static_cast<Uint128>(static_cast<B>(b))) >> 64U);
}

template <class T>
bool overflows(T a, T b) {
  return std::is_signed_v<T> && a == std::numeric_limits<T>::min() && b == static_cast<T>(-1);
}

template <class T>
T quotient(T a, T b) {
  if (b == 0) {
    return static_cast<T>(-1);
  }
  return overflows(a, b) ? a : a / b;
}

template <class T>
T rest(T a, T b) {
  if (b == 0) {
    return a;
  }
  return overflows(a, b) ? 0 : a % b;
}

constexpr std::array kEncodings{
    by_funct7(kOp, 0, 1, with_registers<U64, multiply>),
    by_funct7(kOp, 1, 1, with_registers<U64, multiply_high<I64, I64>>),
    by_funct7(kOp, 2, 1, with_registers<U64, multiply_high<I64, U64>>),
    by_funct7(kOp, 3, 1, with_registers<U64, multiply_high<U64, U64>>),
    by_funct7(kOp, 4, 1, with_registers<I64, quotient>),
    by_funct7(kOp, 5, 1, with_registers<U64, quotient>),
    by_funct7(kOp, 6, 1, with_registers<I64, rest>),
    by_funct7(kOp, 7, 1, with_registers<U64, rest>),

    by_funct7(kOp32, 0, 1, with_registers<U32, multiply>),
    by_funct7(kOp32, 4, 1, with_registers<I32, quotient>),
    by_funct7(kOp32, 5, 1, with_registers<U32, quotient>),
    by_funct7(kOp32, 6, 1, with_registers<I32, rest>),
    by_funct7(kOp32, 7, 1, with_registers<U32, rest>),
};

}  // namespace

std::span<const Encoding> multiply_encodings() { return kEncodings; }

}  // namespace systole::riscv
