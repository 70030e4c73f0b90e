#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <systole/ptx/instruction.hpp>
#include <vector>

namespace systole::ptx {

/// One statement, as the function that decodes its opcode sees it. Whatever is wrong throws InputError, naming the
/// line and the instruction. So does a modifier that nobody takes, or an operand that nobody reads.
class Decoder {
 public:
  /// Whether a register may be wider than the instruction's type, as in ld, st and cvt. The decoder then cuts an input
  /// down, and extends an output by the type's sign, so the operand that it gives always has the type's width.
  /// An output of under 32 bits must fill its lane, extended likewise.
  enum class Fit : std::uint8_t { kExact, kOrWider };

  struct AddressOperand {
    Operand base;
    std::int64_t offset = 0;
    Space space = Space::kGeneric;  ///< As asked for, unless the address names a variable or a function's parameter.
    bool is_argument = false;       ///< A function's parameter, which machine code would pass in a register.
  };

  virtual ~Decoder() = default;

  [[noreturn]] virtual void refuse(std::string_view why) const = 0;

  /// The GPU's. needs() refuses the instruction on an earlier one.
  virtual Architecture architecture() const = 0;
  virtual void needs(Architecture least) const = 0;

  /// Those not yet taken, in order and without dots: "async", "shared::cta", "b32".
  virtual std::span<const std::string_view> modifiers() const = 0;
  virtual bool take(std::string_view modifier) = 0;

  /// Takes the first modifier that is among these, and says which it is.
  virtual std::optional<std::size_t> take_one_of(std::initializer_list<std::string_view> modifiers) = 0;

  /// Takes the first modifier that is a type, which must be one of these.
  virtual Type take_type(std::initializer_list<Type> allowed) = 0;

  virtual std::size_t operands() const = 0;

  /// How many elements it has in braces; 0 if it has no braces.
  virtual std::size_t elements(std::size_t operand) const = 0;
  virtual bool is_sink(std::size_t operand) const = 0;
  virtual bool is_predicate(std::size_t operand) const = 0;

  /// A register, a number, a negated predicate, a special register or a variable's address.
  virtual Operand input(std::size_t operand, Type type, Fit fit = Fit::kExact) = 0;

  /// A register or the sink `_`; of `d|p`, the first.
  virtual Operand output(std::size_t operand, Type type, Fit fit = Fit::kExact) = 0;

  /// The p of `d|p`, if there is one.
  virtual std::optional<Operand> second_output(std::size_t operand) = 0;

  /// Exactly `count` elements. One needs no braces. A .b128 element gives two wide operands, the low one first.
  virtual std::vector<Operand> inputs(std::size_t operand, Type type, std::size_t count, Fit fit = Fit::kExact) = 0;
  virtual std::vector<Operand> outputs(std::size_t operand, Type type, std::size_t count, Fit fit = Fit::kExact) = 0;

  /// A register of 32 or 64 bits, whichever it is, or a number.
  virtual Operand input_of_any_width(std::size_t operand) = 0;

  /// An integer that is written out.
  virtual std::int64_t immediate(std::size_t operand) = 0;

  /// For video instructions: the "b0" of `%r1.b0`, or nothing, and whether a minus stands before a register. Once asked
  /// for, each counts as taken, and input() or output() gives the plain register.
  virtual std::string_view take_selector(std::size_t operand) = 0;
  virtual bool take_minus(std::size_t operand) = 0;

  /// `[base + offset]`.
  virtual AddressOperand address(std::size_t operand, Space space) = 0;

  /// The same with the offset added in, by an instruction that takes no time.
  virtual Operand whole_address(std::size_t operand, Space space) = 0;

  /// The x, y... of `[map, {x, y...}]`. The map is the operand's address.
  virtual std::vector<Operand> coordinates(std::size_t operand) = 0;

  virtual Operand constant(Width width, std::uint64_t bits) = 0;
  virtual Operand temporary(Width width) = 0;
  virtual Operand special(Special which) = 0;

  /// The carry flag, a predicate.
  virtual Operand carry() = 0;

  /// Adds an instruction, under the statement's guard. A statement may become several.
  virtual void emit(Instruction instruction) = 0;
};

/// One row of the instruction set. The name is what comes before the first dot, or runs on over some modifiers, as in
/// "cp.async.bulk.tensor": the longest name that fits wins, and its modifiers count as taken.
struct Opcode {
  std::string_view name;
  void (*decode)(Decoder&);
};

}  // namespace systole::ptx
