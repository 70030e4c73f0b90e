#pragma once

// CUDA's atomics: relaxed, and of the whole device.
#include "language.cuh"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SYSTOLE_ATOMIC(name, T, builtin) \
  SYSTOLE_DEVICE T name(T* address, T value) { return builtin(address, value, __ATOMIC_RELAXED); }
#define SYSTOLE_INTEGER_ATOMICS(T)                                                                     \
  SYSTOLE_ATOMIC(atomicAdd, T, __atomic_fetch_add)                                                     \
  SYSTOLE_ATOMIC(atomicSub, T, __atomic_fetch_sub)                                                     \
  SYSTOLE_ATOMIC(atomicMin, T, __atomic_fetch_min)                                                     \
  SYSTOLE_ATOMIC(atomicMax, T, __atomic_fetch_max)                                                     \
  SYSTOLE_ATOMIC(atomicAnd, T, __atomic_fetch_and)                                                     \
  SYSTOLE_ATOMIC(atomicOr, T, __atomic_fetch_or)                                                       \
  SYSTOLE_ATOMIC(atomicXor, T, __atomic_fetch_xor)                                                     \
  SYSTOLE_ATOMIC(atomicExch, T, __atomic_exchange_n)                                                   \
  SYSTOLE_DEVICE T atomicCAS(T* address, T expected, T value) {                                        \
    __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED); \
    return expected;                                                                                   \
  }
SYSTOLE_INTEGER_ATOMICS(int)
SYSTOLE_INTEGER_ATOMICS(unsigned)
SYSTOLE_INTEGER_ATOMICS(long long)
SYSTOLE_INTEGER_ATOMICS(unsigned long long)
// NOLINTEND(bugprone-macro-parentheses)
#undef SYSTOLE_INTEGER_ATOMICS
#undef SYSTOLE_ATOMIC

SYSTOLE_DEVICE float atomicAdd(float* address, float value) { return __nvvm_atom_add_gen_f(address, value); }
SYSTOLE_DEVICE double atomicAdd(double* address, double value) { return __nvvm_atom_add_gen_d(address, value); }
SYSTOLE_DEVICE unsigned atomicInc(unsigned* address, unsigned most) { return __nvvm_atom_inc_gen_ui(address, most); }
SYSTOLE_DEVICE unsigned atomicDec(unsigned* address, unsigned most) { return __nvvm_atom_dec_gen_ui(address, most); }

SYSTOLE_DEVICE float atomicExch(float* address, float value) {
  using systole::gpu::bit_cast;
  return bit_cast<float>(atomicExch(reinterpret_cast<int*>(address), bit_cast<int>(value)));
}
