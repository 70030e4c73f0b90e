#pragma once

#include <systole/hal/firmware.hpp>
#include <systole/hal/print_record.hpp>

namespace systole::hal {

/// A printf format, and the line that gave it.
struct Format {
  // NOLINTNEXTLINE(google-explicit-constructor): a string literal stands for one
  Format(const char* its_text, Site its_site = Site::here()) : text(its_text), site(its_site) {}

  const char* text;
  Site site;
};

namespace detail {

template <class T>
consteval PrintRecord::Kind print_kind() {
  using enum PrintRecord::Kind;
  if constexpr (__is_pointer(T)) {
    return kPointer;
  } else if constexpr (__is_floating_point(T)) {
    return sizeof(T) == 4 ? kF32 : kF64;
  } else {
    static_assert(__is_integral(T) || __is_enum(T), "printf takes integers, floats, strings and pointers");
    if constexpr (sizeof(T) == 8) {
      return __is_signed(T) ? kI64 : kU64;
    }
    return __is_signed(T) ? kI32 : kU32;
  }
}

template <class T>
uint64_t print_word(T value) {
  if constexpr (__is_pointer(T) || __is_same(T, double)) {
    return __builtin_bit_cast(uint64_t, value);
  } else if constexpr (__is_floating_point(T)) {
    return __builtin_bit_cast(uint32_t, value);
  } else {
    return static_cast<uint64_t>(value);
  }
}

template <class... Values>
[[gnu::always_inline]] inline void send_record(const Register& to, Format format, Values... values) {
  static_assert(sizeof...(Values) <= PrintRecord::kMostValues, "one message takes at most 16 values");
  uint64_t kinds = 0;
  [[maybe_unused]] unsigned shift = 0;
  ((kinds |= static_cast<uint64_t>(print_kind<Values>()) << shift, shift += PrintRecord::kKindBits), ...);
  const uint64_t words[] = {print_word(format.text), __builtin_bit_cast(uint64_t, format.site), kinds,
                            print_word(values)...};
  // The core reads the record, and any strings, behind the compiler's back.
  asm volatile("" : : "r"(words) : "memory");
  CoreBus::write(to.at(map::kControl), reinterpret_cast<uintptr_t>(words));
  asm volatile("" : : "r"(words) : "memory");
}

}  // namespace detail

/// As C's, to the host's standard error. Values carry their types, so `%d` serves integers of any width.
template <class... Values>
[[gnu::always_inline]] inline void printf(Format format, Values... values) {
  detail::send_record(control::kPrint, format, values...);
}

/// Stops the run with a message, which names the calling line.
template <class... Values>
[[noreturn, gnu::always_inline]] inline void fail(Format format, Values... values) {
  detail::send_record(control::kAbort, format, values...);
  __builtin_trap();
}

}  // namespace systole::hal
