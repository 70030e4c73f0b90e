#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <systole/compiler/gpu/code/ptx_writer.hpp>
#include <systole/host/tensor.hpp>
#include <vector>

namespace systole::compiler::cuda {

/// An integer of a kernel: a register plus a constant. It knows the register's range and what it is a multiple of. So
/// arithmetic takes 64 bits only where it must, needless tests vanish, and neighbouring addresses can be seen as such.
class Index {
 public:
  struct Range {
    std::int64_t least = 0;
    std::int64_t most = 0;
  };

  Index() = default;
  explicit Index(std::int64_t constant) : constant_(constant) {}

  /// The register has 32 bits.
  Index(PtxWriter& out, Register variable, Range range, std::uint64_t multiple = 1);
  static Index pointer(PtxWriter& out, Register variable, std::uint64_t alignment);

  /// Empty for a constant.
  const Register& variable() const { return variable_; }
  std::int64_t constant() const { return constant_; }
  bool is_constant() const { return variable_.name.empty(); }
  Range range() const { return {range_.least + constant_, range_.most + constant_}; }
  bool is_multiple_of(std::uint64_t divisor) const { return multiple() % divisor == 0; }

  Register low_word(PtxWriter& out) const;

  /// Like "[%d3+16]".
  std::string as_address() const;

  Index operator+(const Index& other) const;
  Index operator-(const Index& other) const { return *this + other.times(-1); }
  Index operator+(std::uint64_t other) const { return *this + Index(static_cast<std::int64_t>(other)); }
  Index operator*(std::uint64_t factor) const { return times(static_cast<std::int64_t>(factor)); }
  Index times(std::int64_t factor) const;

  /// These two are for values that are not negative.
  Index operator/(std::uint64_t divisor) const;
  Index operator%(std::uint64_t divisor) const;

  /// This address, moved by so many elements of that size.
  Index advanced(const Index& elements, std::uint64_t size) const;

  Index at_most(const Index& limit) const;
  Index at_most(std::uint64_t limit) const { return at_most(Index(static_cast<std::int64_t>(limit))); }
  Index at_least(const Index& limit) const;

  Guard below(PtxWriter& out, const Index& limit) const;
  Guard below(PtxWriter& out, std::uint64_t limit) const { return below(out, Index(static_cast<std::int64_t>(limit))); }

 private:
  std::uint64_t multiple() const;
  bool needs_64_bits() const;
  Index without_constant() const;

  /// With the constant added into the register.
  Index flat() const;
  std::string text(bool wide) const;
  Index computed(std::string_view opcode, bool wide, const Index& other, Range range, std::uint64_t multiple) const;

  /// The part whose quotient has to be worked out. The rest cannot carry.
  Index dividend(std::uint64_t divisor) const;
  Index quotient(std::uint64_t divisor) const;

  PtxWriter* out_ = nullptr;
  Register variable_{};
  Range range_{};
  std::uint64_t multiple_ = 0;
  std::int64_t constant_ = 0;
  bool wide_ = false;
};

/// A coordinate for each axis of a step.
using Place = std::vector<Index>;

/// Of a row-major index. Past the end, the first coordinate is too large.
Place coordinates_of(const Index& index, std::span<const std::uint64_t> shape);
Index offset_of(std::span<const Index> place, std::span<const std::int64_t> steps);

/// A sampled run may cut a marked loop short. A kernel has at most one, which all warps of a block run alike.
enum class LoopMarks : std::uint8_t { kNone, kForSampling };

/// Writes a loop that counts up from 0. The count has 32 bits.
void repeat(PtxWriter& out, const Index& count, LoopMarks marks, const std::function<void(const Index&)>& body);

}  // namespace systole::compiler::cuda
