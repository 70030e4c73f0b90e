#pragma once

#include <systole/hal/array.hpp>
#include <systole/hal/pipeline.hpp>
#include <systole/hal/print.hpp>
#include <systole/hal/remote.hpp>
#include <systole/hal/signature.hpp>
#include <systole/hal/vpu_builder.hpp>

// All that a user's kernel needs, and the way from a launch file's `args` to a function's parameters.

extern "C" {
void* memcpy(void* to, const void* from, size_t size);
void* memmove(void* to, const void* from, size_t size);
void* memset(void* to, int value, size_t size);
int memcmp(const void* first, const void* second, size_t size);
size_t strlen(const char* text);
}

namespace systole::hal {

/// A float of a type that the scalar core has no arithmetic for.
template <DataType kItsType, class Bits>
struct Encoded {
  static constexpr DataType kType = kItsType;
  Bits bits;
};

using Bf16 = Encoded<DataType::kBf16, uint16_t>;
using F16 = Encoded<DataType::kF16, uint16_t>;
using F8E4M3 = Encoded<DataType::kF8E4M3, uint8_t>;
using F8E5M2 = Encoded<DataType::kF8E5M2, uint8_t>;

constexpr float to_float(Bf16 value) { return __builtin_bit_cast(float, uint32_t{value.bits} << 16U); }

}  // namespace systole::hal

namespace systole::hal::detail {

template <class T>
consteval DataType data_type_of() {
  using enum DataType;
  if constexpr (requires { T::kType; }) {
    return T::kType;
  } else if constexpr (__is_same(T, float) || __is_same(T, bool)) {
    return __is_same(T, float) ? kF32 : kBool;
  } else if constexpr (sizeof(T) == 1) {
    return __is_signed(T) ? kI8 : kU8;
  } else if constexpr (sizeof(T) == 4) {
    return __is_signed(T) ? kI32 : kU32;
  } else {
    return __is_signed(T) ? kI64 : kU64;
  }
}

template <class T>
concept LaunchNumber = requires(DataType type) { type = T::kType; } || __is_same(T, float) ||
                       (__is_integral(T) && sizeof(T) != 2 && sizeof(T) <= 8);

template <class T>
consteval Parameter parameter_of() {
  using enum Parameter::Kind;
  if constexpr (__is_same(T, Array)) {
    return {kArray, Parameter::kAnyType};
  } else if constexpr (__is_pointer(T)) {
    using Element = __remove_cv(__remove_pointer(T));
    if constexpr (LaunchNumber<Element>) {
      return Parameter::of(kPointer, data_type_of<Element>());
    }
    return {kPointer, Parameter::kAnyType};
  } else {
    static_assert(LaunchNumber<T>,
                  "a kernel's parameter is an Array, a pointer, or a number of a type that launch files have");
    return Parameter::of(kNumber, data_type_of<T>());
  }
}

template <class T>
T next_argument(uint64_t& index) {
  uint64_t words[(sizeof(T) + 7) / 8];
  for (uint64_t& word : words) {
    word = read_control(control::kArguments, index++);
  }
  T value;
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}

template <class Result, class... Parameters>
struct Entry {
  static_assert((0 + ... + ((sizeof(Parameters) + 7) / 8)) <= control::kArgumentWords,
                "the parameters take more than 64 words; an Array takes five");

  Parameter parameters[sizeof...(Parameters) + 1]{parameter_of<Parameters>()..., {}};

  template <auto kKernel>
  static int call() {
    // Unlike a call's arguments, those in braces are evaluated in order.
    struct Call {
      int status = 0;
      explicit Call(Parameters... values) {
        if constexpr (__is_void(Result)) {
          kKernel(values...);
        } else {
          status = kKernel(values...);
        }
      }
    };
    [[maybe_unused]] uint64_t index = 0;
    return Call{next_argument<Parameters>(index)...}.status;
  }
};

template <class Result, class... Parameters>
consteval Entry<Result, __remove_cvref(Parameters)...> entry_of(Result (* /*kernel*/)(Parameters...)) {
  return {};
}

}  // namespace systole::hal::detail

/// Names the function that every core runs. It returns nothing, or an int that fails the run unless it is 0.
#define SYSTOLE_KERNEL(function)                                             \
  using SystoleEntry = decltype(::systole::hal::detail::entry_of(function)); \
  int kernel_main() { return SystoleEntry::call<function>(); }               \
  extern "C" [[gnu::used, gnu::retain]] const SystoleEntry systole_signature {}
