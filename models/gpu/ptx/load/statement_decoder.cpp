#include <fmt/core.h>

#include <algorithm>
#include <systole/common/text.hpp>
#include <systole/ptx/load/glue.hpp>
#include <systole/ptx/load/refusals.hpp>
#include <systole/ptx/load/special_registers.hpp>
#include <systole/ptx/load/statement_decoder.hpp>

namespace systole::ptx::load {

StatementDecoder::StatementDecoder(const Context& context, Activation& activation, const syntax::Statement& statement)
    : context_(context),
      activation_(activation),
      statement_(statement),
      modifiers_(statement.words.begin() + 1, statement.words.end()) {
  builder().set_line(statement.line);
  if (statement.guard) {
    guard_ = words_of(*statement.guard, Type::kPred, Fit::kExact).front();
  }
}

void StatementDecoder::refuse(std::string_view why) const {
  constexpr std::size_t kLongest = 200;
  throw Refusal(fmt::format("{}: {}", statement_.mnemonic().substr(0, kLongest), why));
}

void StatementDecoder::needs(Architecture least) const {
  if (architecture() < least) {
    refuse(fmt::format("it needs sm_{} or later, and this GPU is sm_{}", least, architecture()));
  }
}

std::optional<std::size_t> StatementDecoder::take_one_of(std::initializer_list<std::string_view> modifiers) {
  const auto found = std::ranges::find_first_of(modifiers_, modifiers);
  if (found == modifiers_.end()) {
    return std::nullopt;
  }
  const auto index = static_cast<std::size_t>(std::ranges::find(modifiers, *found) - modifiers.begin());
  modifiers_.erase(found);
  return index;
}

Type StatementDecoder::take_type(std::initializer_list<Type> allowed) {
  const auto found =
      std::ranges::find_if(modifiers_, [](std::string_view word) { return type_named(word).has_value(); });
  if (found != modifiers_.end() && std::ranges::find(allowed, type_named(*found)) != allowed.end()) {
    const Type type = *type_named(*found);
    modifiers_.erase(found);
    return type;
  }
  std::vector<std::string> names;
  for (const Type type : allowed) {
    names.push_back(fmt::format(".{}", name_of(type)));
  }
  refuse(found == modifiers_.end() ? fmt::format("it needs a type: {}", list_of(names))
                                   : fmt::format(".{} is not supported here; use {}", *found, list_of(names)));
}

Operand StatementDecoder::special(Special which) {
  return builder().value(read_special(temporary(Width::kNarrow), which));
}

void StatementDecoder::add_guarded(Instruction instruction) {
  instruction.guard = guard_;
  instruction.guard_negated = guard_ && statement_.guard->inverted;
  // The statement's other parts must see the guard as it was.
  if (guard_ && std::ranges::find(instruction.outputs, *guard_) != instruction.outputs.end()) {
    guard_ = builder().value(copy(temporary(Width::kPredicate), *guard_, kFree));
  }
  builder().add(std::move(instruction));
}

void StatementDecoder::emit(Instruction instruction) {
  if (accessed_ == nullptr) {
    add_guarded(std::move(instruction));
    return;
  }
  auto moves = access_in_registers(*accessed_, instruction);
  if (!moves) {
    refuse(fmt::format("the access is misaligned, or outside the parameter's {} bytes", accessed_->size));
  }
  for (Instruction& move : *moves) {
    add_guarded(std::move(move));
  }
}

void StatementDecoder::skip_unless_guarded(Builder::Label label) {
  if (guard_) {
    Instruction branch = branch_to(label);
    branch.guard = std::exchange(guard_, std::nullopt);
    branch.guard_negated = !statement_.guard->inverted;
    builder().add(std::move(branch));
  }
}

void StatementDecoder::finish() {
  if (!modifiers_.empty()) {
    refuse(fmt::format(".{} is not supported here", modifiers_.front()));
  }
  for (std::size_t operand = 0; operand < operands(); ++operand) {
    const syntax::Term& whole = statement_.operands[operand];
    const bool has_second = whole.kind == syntax::Term::Kind::kPair ||
                            (whole.kind == syntax::Term::Kind::kBrackets && whole.parts.size() > 1);
    if (((read_ >> operand) & 1U) == 0) {
      refuse(fmt::format("operand {} is one too many", operand + 1));
    }
    if (has_second && ((second_part_read_ >> operand) & 1U) == 0) {
      refuse(fmt::format("operand {} cannot have a second part", operand + 1));
    }
  }
  for (Instruction& extension : extensions_) {
    add_guarded(std::move(extension));
  }
}

}  // namespace systole::ptx::load
