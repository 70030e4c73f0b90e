// The part of StatementDecoder that reads values.
#include <fmt/core.h>

#include <array>
#include <systole/ptx/load/glue.hpp>

#include <systole/ptx/load/statement_decoder.hpp>
#include <utility>

namespace systole::ptx::load {
namespace {

using syntax::cited;
using syntax::Term;

constexpr std::array<std::string_view, 4> kComponents{"x", "y", "z", "w"};

std::size_t component_named(std::string_view selector) {
  const std::size_t found = selector.size() == 1 ? std::string_view("xyzwrgba").find(selector) : std::string_view::npos;
  return found == std::string_view::npos ? found : found % 4;
}

}  // namespace

const Term& StatementDecoder::peek(std::size_t operand) const {
  if (operand >= operands()) {
    refuse(fmt::format("it has too few operands, with {}", operands()));
  }
  return (edited_.empty() ? statement_.operands : edited_)[operand];
}

Term& StatementDecoder::editable(std::size_t operand) {
  peek(operand);
  if (edited_.empty()) {
    edited_ = statement_.operands;
  }
  return edited_[operand];
}

std::string_view StatementDecoder::take_selector(std::size_t operand) {
  const syntax::Variable* variable = find_register(peek(operand));
  return variable != nullptr && variable->vector == 1 ? std::exchange(editable(operand).selector, {}) : "";
}

bool StatementDecoder::take_minus(std::size_t operand) { return std::exchange(editable(operand).negative, false); }

const Term& StatementDecoder::term(std::size_t operand) {
  const Term& found = peek(operand);
  read_ |= 1U << operand;
  return found;
}

const Term& StatementDecoder::first_of_pair(std::size_t operand) const {
  const Term& whole = peek(operand);
  return whole.kind == Term::Kind::kPair ? whole.parts[0] : whole;
}

syntax::Meaning StatementDecoder::find(std::string_view name) const {
  return context_.module.find(name, activation_.function(), statement_);
}

const syntax::Variable* StatementDecoder::find_register(const Term& term) const {
  const syntax::Variable* variable = term.kind == Term::Kind::kName ? find(term.name).variable : nullptr;
  return variable != nullptr && variable->storage == syntax::Storage::kRegister ? variable : nullptr;
}

std::size_t StatementDecoder::elements(std::size_t operand) const {
  const Term& first = first_of_pair(operand);
  if (first.kind == Term::Kind::kBraces) {
    return first.parts.size();
  }
  const syntax::Variable* variable = find_register(first);
  return variable != nullptr && variable->vector > 1 && first.selector.empty() ? variable->vector : 0;
}

bool StatementDecoder::is_sink(std::size_t operand) const {
  const bool sinks = first_of_pair(operand).kind == Term::Kind::kSink;
  read_ |= sinks ? 1U << operand : 0;
  return sinks;
}

bool StatementDecoder::is_predicate(std::size_t operand) const {
  const syntax::Variable* variable = find_register(first_of_pair(operand));
  return variable != nullptr && variable->type == Type::kPred;
}

std::vector<Term> StatementDecoder::split(const Term& term, std::size_t count) const {
  std::vector<Term> parts = term.kind == Term::Kind::kBraces ? term.parts : std::vector{term};
  const syntax::Variable* variable = find_register(term);
  if (variable != nullptr && variable->vector > 1 && variable->vector <= kComponents.size() && term.selector.empty()) {
    parts.resize(variable->vector, term);
    for (std::size_t index = 0; index < parts.size(); ++index) {
      parts[index].selector = kComponents[index];
    }
  }
  if (parts.size() != count) {
    refuse(fmt::format("an operand has {} element{} where {} should be", parts.size(), parts.size() == 1 ? "" : "s",
                       count));
  }
  return parts;
}

/// One operand, or two for a .b128.
std::span<const Operand> StatementDecoder::words_of(const Term& term, Type type, Fit fit) {
  if (term.kind != Term::Kind::kName) {
    refuse(fmt::format("a .{} register is needed where it has something else", name_of(type)));
  }
  const syntax::Meaning meaning = find(term.name);
  const syntax::Variable* variable = meaning.variable;
  if (variable == nullptr || variable->storage != syntax::Storage::kRegister) {
    refuse(fmt::format("{} is not a declared register", cited(term.name)));
  }
  const unsigned bits = bits_of(variable->type);
  const bool may_be_wider = fit == Fit::kOrWider && type != Type::kPred && bits <= 64;
  if (bits != bits_of(type) && (!may_be_wider || bits < bits_of(type))) {
    refuse(fmt::format("{} is a .{}, where a .{} is needed", cited(term.name), name_of(variable->type), name_of(type)));
  }
  if (term.negative || term.indexed || (term.inverted && type != Type::kPred)) {
    refuse(fmt::format("{} cannot be negated or indexed", cited(term.name)));
  }
  const std::span<const Operand> words = activation_.holder(*variable, meaning.number).words;
  if (variable->vector == 1 && term.selector.empty()) {
    return words;
  }
  const std::size_t component = component_named(term.selector);
  if (term.selector.empty()) {
    refuse(fmt::format("{} is a vector, where one value is needed; choose one, as with .x", cited(term.name)));
  }
  if (variable->vector == 1 || component >= variable->vector) {
    refuse(fmt::format("{} has no .{}", cited(term.name), term.selector));
  }
  const std::size_t each = words.size() / variable->vector;
  return words.subspan(component * each, each);
}

Operand StatementDecoder::number(const Term& term, Type type) {
  const std::optional<std::uint64_t> bits = term.number.as(type);
  if (!bits) {
    refuse(term.number.why_not(type));
  }
  return constant(width_of(type), *bits);
}

Operand StatementDecoder::displaced(Operand base, std::uint64_t offset, Width width) {
  if (base.constant) {
    return constant(width, builder().routine().constants[base.index].second + offset);
  }
  if (offset == 0 && base.width == width) {
    return base;
  }
  return builder().value(sum(temporary(width), base, constant(width, offset), kFree));
}

Operand StatementDecoder::input(const Term& term, Type type, Fit fit) {
  if (term.kind == Term::Kind::kNumber) {
    return number(term, type);
  }
  if (term.kind == Term::Kind::kBraces) {
    return input(split(term, 1).front(), type, fit);
  }
  if (term.kind == Term::Kind::kName && find_register(term) == nullptr) {
    return value_of_name(term, type);
  }
  const Operand word = words_of(term, type, fit).front();
  if (term.is_displaced() && (is_float(type) || type == Type::kPred)) {
    refuse(fmt::format("nothing can be added to {}", cited(term.name)));
  }
  if (term.inverted) {
    return builder().value(invert(temporary(Width::kPredicate), word));
  }
  return displaced(word, term.number.bits, width_of(type));
}

Operand StatementDecoder::output(const Term& term, Type type, Fit fit) {
  if (term.kind == Term::Kind::kSink) {
    return temporary(width_of(type));
  }
  const Operand word = words_of(term, type, fit).front();
  if (!term.is_plain_name()) {
    refuse(fmt::format("the destination {} must stand alone", cited(term.name)));
  }
  if (word.width == width_of(type)) {
    return word;
  }
  const Operand narrow = temporary(Width::kNarrow);
  extensions_.push_back(extend(word, narrow, is_signed(type)));
  return narrow;
}

Operand StatementDecoder::input(std::size_t operand, Type type, Fit fit) { return inputs(operand, type, 1, fit)[0]; }
Operand StatementDecoder::output(std::size_t operand, Type type, Fit fit) { return outputs(operand, type, 1, fit)[0]; }

std::optional<Operand> StatementDecoder::second_output(std::size_t operand) {
  const Term& whole = peek(operand);
  if (whole.kind != Term::Kind::kPair) {
    return std::nullopt;
  }
  read_ |= 1U << operand;
  second_part_read_ |= 1U << operand;
  return output(whole.parts[1], Type::kPred, Fit::kExact);
}

std::vector<Operand> StatementDecoder::inputs(std::size_t operand, Type type, std::size_t count, Fit fit) {
  std::vector<Operand> values;
  for (const Term& part : split(term(operand), count)) {
    if (type == Type::kB128) {
      const std::span<const Operand> words = words_of(part, type, fit);
      values.insert(values.end(), words.begin(), words.end());
    } else {
      values.push_back(input(part, type, fit));
    }
  }
  return values;
}

std::vector<Operand> StatementDecoder::outputs(std::size_t operand, Type type, std::size_t count, Fit fit) {
  term(operand);
  std::vector<Operand> values;
  for (const Term& part : split(first_of_pair(operand), count)) {
    values.push_back(output(part, type, fit));
    if (type == Type::kB128) {
      values.push_back(part.kind == Term::Kind::kSink ? temporary(Width::kWide) : words_of(part, type, fit)[1]);
    }
  }
  return values;
}

Operand StatementDecoder::input_of_any_width(std::size_t operand) {
  const syntax::Variable* variable = find_register(peek(operand));
  return input(operand, variable != nullptr && bits_of(variable->type) <= 32 ? Type::kB32 : Type::kB64);
}

std::int64_t StatementDecoder::immediate(std::size_t operand) {
  const Term& found = term(operand);
  if (found.kind != Term::Kind::kNumber || !found.number.is_integer()) {
    refuse(fmt::format("operand {} must be an integer that is written out", operand + 1));
  }
  return static_cast<std::int64_t>(found.number.bits);
}

}  // namespace systole::ptx::load
