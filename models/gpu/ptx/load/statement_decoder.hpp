#pragma once

#include <cstdint>
#include <optional>
#include <systole/ptx/decoder.hpp>
#include <systole/ptx/load/activation.hpp>
#include <vector>

namespace systole::ptx::load {

/// The Decoder of one statement, in one copy of its function. It refuses by throwing a Refusal.
class StatementDecoder final : public Decoder {
 public:
  StatementDecoder(const Context& context, Activation& activation, const syntax::Statement& statement);

  [[noreturn]] void refuse(std::string_view why) const override;
  Architecture architecture() const override { return context_.architecture; }
  void needs(Architecture least) const override;

  std::span<const std::string_view> modifiers() const override { return modifiers_; }
  bool take(std::string_view modifier) override { return take_one_of({modifier}).has_value(); }
  std::optional<std::size_t> take_one_of(std::initializer_list<std::string_view> modifiers) override;
  Type take_type(std::initializer_list<Type> allowed) override;

  std::size_t operands() const override { return statement_.operands.size(); }
  std::size_t elements(std::size_t operand) const override;
  bool is_sink(std::size_t operand) const override;
  bool is_predicate(std::size_t operand) const override;

  Operand input(std::size_t operand, Type type, Fit fit = Fit::kExact) override;
  Operand output(std::size_t operand, Type type, Fit fit = Fit::kExact) override;
  std::optional<Operand> second_output(std::size_t operand) override;
  std::vector<Operand> inputs(std::size_t operand, Type type, std::size_t count, Fit fit = Fit::kExact) override;
  std::vector<Operand> outputs(std::size_t operand, Type type, std::size_t count, Fit fit = Fit::kExact) override;
  Operand input_of_any_width(std::size_t operand) override;
  std::int64_t immediate(std::size_t operand) override;
  std::string_view take_selector(std::size_t operand) override;
  bool take_minus(std::size_t operand) override;

  AddressOperand address(std::size_t operand, Space space) override;
  Operand whole_address(std::size_t operand, Space space) override;
  std::vector<Operand> coordinates(std::size_t operand) override;

  Operand constant(Width width, std::uint64_t bits) override { return builder().constant(width, bits); }
  Operand temporary(Width width) override { return builder().temporary(width); }
  Operand special(Special which) override;
  Operand carry() override { return builder().carry(); }
  void emit(Instruction instruction) override;

  /// Refuses what nobody took or read, and extends the outputs that need it.
  void finish();

  // The rest is for the opcodes of this folder, which work with names.
  const Context& context() const { return context_; }
  Builder& builder() const { return context_.builder; }
  Activation& activation() const { return activation_; }
  const syntax::Statement& statement() const { return statement_; }

  /// It counts as read.
  const syntax::Term& term(std::size_t operand);
  syntax::Meaning find(std::string_view name) const;
  Operand input(const syntax::Term& term, Type type, Fit fit = Fit::kExact);

  /// Goes there if the guard does not hold. What is emitted afterwards has no guard.
  void skip_unless_guarded(Builder::Label label);

 private:
  const syntax::Term& peek(std::size_t operand) const;
  syntax::Term& editable(std::size_t operand);
  const syntax::Term& first_of_pair(std::size_t operand) const;
  std::vector<syntax::Term> split(const syntax::Term& term, std::size_t count) const;
  const syntax::Variable* find_register(const syntax::Term& term) const;
  std::span<const Operand> words_of(const syntax::Term& term, Type type, Fit fit);
  Operand output(const syntax::Term& term, Type type, Fit fit);
  Operand number(const syntax::Term& term, Type type);
  Operand displaced(Operand base, std::uint64_t offset, Width width);
  Operand value_of_name(const syntax::Term& term, Type type);
  Location locate(const syntax::Variable& variable) const;
  AddressOperand address_of_variable(const syntax::Variable& variable, const syntax::Term& term, Space space);
  void add_guarded(Instruction instruction);

  const Context& context_;
  Activation& activation_;
  const syntax::Statement& statement_;
  std::vector<std::string_view> modifiers_;
  std::optional<Operand> guard_;
  std::vector<syntax::Term> edited_;  ///< The operands, once a selector or a minus has been taken off one.

  // One bit for each operand.
  mutable std::uint32_t read_ = 0;
  std::uint32_t second_part_read_ = 0;

  const Argument* accessed_ = nullptr;  ///< The argument in registers that the statement's address names.
  std::vector<Instruction> extensions_;
};

}  // namespace systole::ptx::load
