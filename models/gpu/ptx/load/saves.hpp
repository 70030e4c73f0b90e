#pragma once

#include <cstdint>
#include <span>
#include <systole/ptx/load/builder.hpp>

namespace systole::ptx::load {

/// The stack pointer is always a multiple of this.
inline constexpr std::uint32_t kStackAlignment = 16;

/// A call of a function that is not inlined.
struct CallSite {
  std::uint32_t block = 0;  ///< It ends with the branch to the callee.
  std::uint32_t return_block = 0;
  std::uint32_t line = 0;
  bool may_reenter = false;  ///< The caller may run again before it returns.
};

/// The function that has just been built. Its blocks and its registers run to the end of the routine's.
struct Body {
  std::uint32_t first_block = 0;
  std::uint32_t first_register = 0;
  Operand link{};  ///< Where it returns to.
  std::vector<CallSite> calls{};
};

/// Around each call that may re-enter, pushes and pops the registers that are needed after it. Returns the most bytes
/// that one call pushes.
std::uint64_t save_registers(Builder& builder, const Body& body, Operand stack_pointer);

}  // namespace systole::ptx::load
