#pragma once

// The memory of other GPUs in a cluster: addresses, flags, and the switch.
#include "language.cuh"

namespace systole::gpu {

/// The same place in another rank's copy of a buffer. On a chip, that needs the buffers mapped this far apart.
template <class T>
SYSTOLE_DEVICE T* on_rank(T* own, unsigned rank) {
  constexpr unsigned kWindowShift = 48;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<T*>(reinterpret_cast<uint64_t>(own) + (uint64_t{rank + 1} << kWindowShift));
}

/// Sets a flag, after all that this thread has written, or has seen others write before a barrier.
SYSTOLE_DEVICE void store_release(unsigned* flag, unsigned value) {
  asm volatile("st.release.sys.global.u32 [%0], %1;" ::"l"(flag), "r"(value) : "memory");
}

SYSTOLE_DEVICE void store_relaxed(unsigned* flag, unsigned value) {
  asm volatile("st.relaxed.sys.global.u32 [%0], %1;" ::"l"(flag), "r"(value) : "memory");
}

SYSTOLE_DEVICE unsigned load_acquire(const unsigned* flag) {
  unsigned value;
  asm volatile("ld.acquire.sys.global.u32 %0, [%1];" : "=r"(value) : "l"(flag) : "memory");
  return value;
}

/// Polls until a flag is at least `goal`, and returns it.
SYSTOLE_DEVICE unsigned await_flag(const unsigned* flag, unsigned goal) {
  unsigned value;
  do {
    value = load_acquire(flag);
  } while (value < goal);
  return value;
}

// The rest needs Hopper, and takes multicast addresses.

/// 16 bytes of the sums of all GPUs' f32, f16 or bf16.
template <class T>
SYSTOLE_DEVICE uint4 multimem_sum(const void* from) {
  uint4 sum;
#define SYSTOLE_SUM(form)                                                                   \
  asm volatile("multimem.ld_reduce.relaxed.sys.global.add." form " {%0, %1, %2, %3}, [%4];" \
               : "=r"(sum.x), "=r"(sum.y), "=r"(sum.z), "=r"(sum.w)                         \
               : "l"(from)                                                                  \
               : "memory")
  if constexpr (kSame<T, float>) {
    SYSTOLE_SUM("v4.f32");
  } else if constexpr (kSame<T, __bf16>) {
    SYSTOLE_SUM("acc::f32.v4.bf16x2");
  } else {
    static_assert(kSame<T, _Float16>);
    SYSTOLE_SUM("acc::f32.v4.f16x2");
  }
#undef SYSTOLE_SUM
  return sum;
}

SYSTOLE_DEVICE void multimem_store(void* to, uint4 words) {
  asm volatile("multimem.st.relaxed.sys.global.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(words.x), "r"(words.y),
               "r"(words.z), "r"(words.w)
               : "memory");
}

/// Adds to every GPU's counter, in the order of store_release.
SYSTOLE_DEVICE void multimem_add_release(unsigned* counter, unsigned amount) {
  asm volatile("multimem.red.release.sys.global.add.u32 [%0], %1;" ::"l"(counter), "r"(amount) : "memory");
}

}  // namespace systole::gpu
