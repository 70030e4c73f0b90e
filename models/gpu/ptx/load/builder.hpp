#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <systole/ptx/routine.hpp>
#include <vector>

namespace systole::ptx::load {

/// Makes a Routine from instructions in order. Until finish(), branches and jump tables hold labels, not blocks.
class Builder {
 public:
  using Label = std::uint32_t;

  explicit Builder(std::string_view file) : file_(file) { routine_.blocks.emplace_back(); }

  Routine& routine() { return routine_; }
  Operand temporary(Width width) { return routine_.add_register(width); }
  Operand constant(Width width, std::uint64_t bits) { return routine_.constant(width, bits); }
  Operand carry();

  std::uint32_t line() const { return line_; }
  void set_line(std::uint32_t line) { line_ = line; }

  void add(Instruction instruction);

  /// Adds an instruction that has one output, and returns that.
  Operand value(Instruction instruction);

  /// Puts code into a block that has been built, before its instruction `index`.
  void splice(std::uint32_t block, std::size_t index, std::vector<Instruction> code);

  /// Returns the first of that many.
  Label new_labels(std::size_t count = 1);
  void place(Label label);

  /// Puts the label on an empty block that no other label shares, so that code can be spliced in there.
  void place_apart(Label label);

  std::uint32_t block_of(Label label) const { return blocks_[label]; }
  std::uint32_t last_block() const { return static_cast<std::uint32_t>(routine_.blocks.size() - 1); }
  std::uint32_t add_table(std::vector<Label> labels);

  /// Refuses a kernel that has grown too large.
  void charge(std::size_t parts);

  Routine finish() &&;

 private:
  std::string_view file_;
  Routine routine_;
  std::vector<std::uint32_t> blocks_;  ///< Of each label.
  std::optional<Operand> carry_;
  std::uint32_t line_ = 0;
  std::size_t parts_ = 0;
  bool block_ended_ = false;
};

bool ends_block(const Action& action);
Instruction branch_to(Builder::Label label);

}  // namespace systole::ptx::load
