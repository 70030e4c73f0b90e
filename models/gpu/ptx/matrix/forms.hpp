#pragma once

#include <bit>
#include <string>
#include <systole/ptx/decoder.hpp>
#include <systole/ptx/matrix/tiles.hpp>
#include <vector>

// What the families share, in decoding and in running.
namespace systole::ptx::matrix {

/// In elements.
struct Shape {
  unsigned m = 0;
  unsigned n = 0;
  unsigned k = 0;

  bool operator==(const Shape&) const = default;
};

/// Like ".m16n8k16".
std::string name_of(const Shape& shape);

/// Refuses the instruction without this modifier.
void expect(Decoder& decoder, std::string_view modifier);

/// Refuses it with a modifier of an architecture after sm_90a.
void refuse_later_forms(const Decoder& decoder);

/// Takes .sync and .aligned.
void take_aligned(Decoder& decoder);

Shape take_shape(Decoder& decoder);

/// Whether the next of .row and .col is .row.
bool take_layout(Decoder& decoder);

/// The type of A, or of B.
Type take_factor_type(Decoder& decoder);
Type take_sum_type(Decoder& decoder);

/// Takes those of .satfinite, .and.popc, .xor.popc and a rounding that go with the type of A.
Manner take_manner(Decoder& decoder, Type a);

/// Refuses types that no product combines.
void check_types(const Decoder& decoder, const Form& form);

/// The type of the registers that hold such elements.
Type register_type(Type element);

/// Appends a sparse product's metadata, and the selector after it, for an A that is `depth` tiles deep.
void add_sparsity(Decoder& decoder, std::size_t operand, Type a, std::size_t depth, std::vector<Operand>& inputs);

void append(std::vector<Operand>& to, const std::vector<Operand>& more);

/// An mma or a wmma.mma. Its inputs are A, B and C, each in mma's order.
Instruction warp_product(const Form& form, std::vector<Operand> outputs, std::vector<Operand> inputs);

/// Throws Fault if a lane is missing.
void require_whole_warp(const Lanes& lanes);

template <class T>
std::array<std::uint32_t, 2> as_modes(const T& value) {
  return std::bit_cast<std::array<std::uint32_t, 2>>(value);
}

}  // namespace systole::ptx::matrix
