// The part of Translator that decodes `call`.
#include <fmt/core.h>

#include <algorithm>
#include <systole/ptx/load/glue.hpp>
#include <systole/ptx/load/translator.hpp>

namespace systole::ptx::load {
namespace {

Argument actual_of(StatementDecoder& decoder, const syntax::Term& term, const syntax::Variable& formal,
                   bool is_result) {
  if (term.kind == syntax::Term::Kind::kNumber && !is_result) {
    return {.words = {decoder.input(term, formal.type)}, .size = formal.scalar_size()};
  }
  const syntax::Meaning meaning = decoder.find(term.name);
  const syntax::Variable* variable = meaning.variable;
  if (!term.is_plain_name() || !term.selector.empty() || variable == nullptr ||
      variable->storage > syntax::Storage::kParameter || decoder.context().memory.find(*variable)) {
    decoder.refuse(fmt::format("{} is not a register, or a .param declared for the call", syntax::cited(term.name)));
  }
  return decoder.activation().holder(*variable, meaning.number);
}

/// The results and then the arguments, checked against what the callee declares.
std::vector<Argument> actuals_for(StatementDecoder& decoder, const Call& call, const syntax::Function& callee) {
  if (call.results.size() != callee.results || call.arguments.size() != callee.parameters) {
    decoder.refuse(fmt::format("{} has {} parameters and {} results, but the call has {} and {}",
                               syntax::cited(callee.name), callee.parameters, callee.results, call.arguments.size(),
                               call.results.size()));
  }
  std::vector<Argument> actuals;
  for (std::size_t index = 0; index < callee.results + callee.parameters; ++index) {
    const bool is_result = index < callee.results;
    const syntax::Term& term = is_result ? call.results[index] : call.arguments[index - callee.results];
    const syntax::Variable& formal = callee.variables[index];
    const Argument& actual = actuals.emplace_back(actual_of(decoder, term, formal, is_result));
    if (actual.units() != ceil_div(formal.size(), 4) ||
        (formal.storage == syntax::Storage::kRegister && formal.vector > 1 && formal.scalar_size() < 4)) {
      decoder.refuse(fmt::format("{} has {} bytes, which do not suit {}, with {}", syntax::cited(term.name),
                                 actual.size, syntax::cited(formal.name), formal.size()));
    }
  }
  return actuals;
}

/// Moves the arguments of a function of the CUDA runtime into registers of these widths, after checking its signature.
std::vector<Operand> runtime_arguments(StatementDecoder& decoder, const syntax::Function& callee,
                                       std::span<const Argument> actuals, std::span<const Width> signature,
                                       std::size_t results) {
  const auto fits = [](const Argument& actual, Width width) { return actual.units() == size_of(width) / 4; };
  if (callee.results != results || !std::ranges::equal(actuals, signature, fits)) {
    decoder.refuse(fmt::format("{} is not declared as CUDA declares it", callee.name));
  }
  std::vector<Operand> values;
  for (std::size_t index = results; index < signature.size(); ++index) {
    values.push_back(decoder.temporary(signature[index]));
    pass(decoder.builder(), {.words = {values.back()}}, actuals[index]);
  }
  return values;
}

std::uint64_t is_not_null(std::uint64_t pointer, std::uint64_t /*b*/, Modes /*modes*/) { return pointer != 0 ? 1 : 0; }

void call_runtime(StatementDecoder& decoder, const syntax::Function& callee, std::span<const Argument> actuals) {
  using enum Width;
  Builder& builder = decoder.builder();
  if (callee.name == "vprintf") {
    const Operand count =
        builder.value({.action = Print{},
                       .outputs = {builder.temporary(kNarrow)},
                       .inputs = runtime_arguments(decoder, callee, actuals, std::array{kNarrow, kWide, kWide}, 1),
                       .cost = kOneControl});
    pass(builder, actuals[0], {.words = {count}});
  } else if (callee.name == "__assertfail") {
    std::vector<Operand> values =
        runtime_arguments(decoder, callee, actuals, std::array{kWide, kWide, kNarrow, kWide, kWide}, 0);
    values.resize(3);
    builder.add({.action = FailAssertion{}, .inputs = std::move(values), .cost = kOneControl});
    builder.add({.action = Trap{}, .cost = kOneControl});
  } else if (callee.name == "free") {
    // Every virtual destructor refers to it. With no malloc, only a null pointer can be freed.
    const Operand invalid = builder.value(compute<is_not_null>(
        builder.temporary(kPredicate), runtime_arguments(decoder, callee, actuals, std::array{kWide}, 0), kOneInteger));
    builder.add({.action = Trap{}, .cost = kOneControl, .guard = invalid});
  } else {
    decoder.refuse(
        fmt::format("{} is not defined in this module; of CUDA's own functions, only vprintf and "
                    "__assertfail are supported",
                    syntax::cited(callee.name)));
  }
}

/// What is no function's address gives a number past the last, which the SM reports.
std::uint64_t number_at(std::uint64_t address, std::uint64_t /*b*/, Modes numbers) {
  const std::uint64_t number = address >> CallGraph::kAddressShift;
  return number << CallGraph::kAddressShift == address && number > 0 && number < numbers[0] ? number : numbers[0];
}

}  // namespace

void Translator::decode_call(StatementDecoder& decoder) {
  decoder.take("uni");
  const std::optional<Call> call = call_of(decoder.statement());
  if (!call) {
    decoder.refuse("a call reads (results), function, (arguments)");
  }
  for (std::size_t operand = 0; operand < decoder.operands(); ++operand) {
    decoder.term(operand);
  }
  const Builder::Label end = builder_.new_labels();
  decoder.skip_unless_guarded(end);
  const syntax::Meaning callee = decoder.find(call->callee->name);
  if (callee.function != nullptr && call->prototype == nullptr) {
    call_directly(decoder, *call, *callee.function);
  } else if (callee.variable != nullptr) {
    call_indirectly(decoder, *call, end);
  } else {
    decoder.refuse(callee.function != nullptr
                       ? "a direct call takes no prototype"
                       : fmt::format("{} is not a declared function", syntax::cited(call->callee->name)));
  }
  builder_.place(end);
}

void Translator::call_directly(StatementDecoder& decoder, const Call& call, const syntax::Function& callee) {
  if (callee.is_entry) {
    decoder.refuse(fmt::format("{} is a kernel, which cannot be called", syntax::cited(callee.name)));
  }
  const std::vector<Argument> actuals = actuals_for(decoder, call, callee);
  if (!callee.is_defined) {
    call_runtime(decoder, callee, actuals);
    return;
  }
  const CallGraph::Facts& facts = context_.graph.facts(callee);
  if (facts.is_inlined) {
    expand(callee, decoder.activation().frame(), actuals);
    builder_.set_line(decoder.statement().line);
    return;
  }
  const Linkage& linkage = linkages_.at(&callee);
  for (std::size_t index = callee.results; index < actuals.size(); ++index) {
    pass(builder_, linkage.formals[index], actuals[index]);
  }
  const Builder::Label back = builder_.new_labels();
  std::vector<Builder::Label>& returns = builder_.routine().jump_tables[linkage.returns];
  builder_.add(copy(linkage.link, builder_.constant(Width::kNarrow, returns.size())));
  returns.push_back(back);
  builder_.add(branch_to(linkage.entry));
  const std::uint32_t block = builder_.last_block();
  builder_.place_apart(back);
  body_.calls.push_back({.block = block,
                         .return_block = builder_.last_block(),
                         .line = builder_.line(),
                         .may_reenter = facts.cycle == context_.graph.facts(decoder.activation().function()).cycle});
  for (std::size_t index = 0; index < callee.results; ++index) {
    pass(builder_, actuals[index], linkage.formals[index]);
  }
}

/// A Jump to a direct call of each function that the pointer could hold. One with another signature traps.
void Translator::call_indirectly(StatementDecoder& decoder, const Call& call, Builder::Label end) {
  const syntax::Meaning prototype = call.prototype != nullptr ? decoder.find(call.prototype->name) : syntax::Meaning{};
  if (prototype.variable == nullptr &&
      (prototype.label == nullptr || prototype.label->kind < syntax::Label::Kind::kCallTargets)) {
    decoder.refuse("an indirect call ends with a .callprototype, a .calltargets list or a table of functions");
  }
  const bool is_narrow = bits_of(decoder.find(call.callee->name).variable->type) == 32;
  const Operand pointer = decoder.input(*call.callee, is_narrow ? Type::kB32 : Type::kB64);
  const std::vector<const syntax::Function*>& candidates = context_.graph.candidates(decoder.statement());
  const Builder::Label invalid = builder_.new_labels(candidates.size() + 1);
  std::vector<Builder::Label> table(context_.graph.numbers(), invalid);
  Builder::Label label = invalid;
  for (const syntax::Function* callee : candidates) {
    table[context_.graph.number_of(*callee)] = ++label;
  }
  const Operand number = builder_.value(compute<number_at>(builder_.temporary(Width::kNarrow), {pointer}, kFree,
                                                           {static_cast<std::uint32_t>(table.size())}));
  builder_.add({.action = Jump{builder_.add_table(std::move(table))}, .inputs = {number}, .cost = kOneControl});
  label = invalid;
  builder_.place(label);
  builder_.add({.action = Trap{}, .cost = kOneControl});
  for (const syntax::Function* callee : candidates) {
    builder_.place(++label);
    call_directly(decoder, call, *callee);
    builder_.add(branch_to(end));
  }
}

}  // namespace systole::ptx::load
