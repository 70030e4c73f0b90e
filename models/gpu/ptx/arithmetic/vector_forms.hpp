#pragma once

#include <span>
#include <string_view>
#include <systole/ptx/instruction.hpp>

namespace systole::ptx::arithmetic {

/// A function that takes all 32 lanes at once, and gives the same bits as the general one.
struct VectorForm {
  std::string_view spellings;  ///< As compilers write them. Like a shell's, "{add,sub}.{s,u}32" stands for four.
  Execute portable;
  Execute with_avx2;
};

std::span<const VectorForm> integer_vector_forms();
std::span<const VectorForm> float_vector_forms();
std::span<const VectorForm> conversion_vector_forms();

/// The best on this host for an opcode and its modifiers, like "fma.rn.f32", or null.
Execute vector_form(std::string_view spelling);

/// For tests, which compare them with the general forms.
void allow_vector_forms(bool allowed);

}  // namespace systole::ptx::arithmetic
