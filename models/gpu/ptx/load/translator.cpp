#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <systole/ptx/load/glue.hpp>
#include <systole/ptx/load/opcodes.hpp>
#include <systole/ptx/load/translator.hpp>

namespace systole::ptx::load {
namespace {

// CUDA's default stack is 1 KiB. This one is larger, because its frames are not packed as ptxas would pack them.
constexpr std::uint64_t kLeastStack = 8U << 10U;
constexpr std::uint64_t kLeastFrames = 32;

std::uint32_t first_line_of(const syntax::Function& function) {
  return function.statements.empty() ? function.line : function.statements.front().line;
}

std::uint32_t last_line_of(const syntax::Function& function) {
  return function.statements.empty() ? function.line : function.statements.back().line;
}

const syntax::Label& label_named(const StatementDecoder& decoder, std::string_view name, syntax::Label::Kind kind) {
  const syntax::Label* label = decoder.find(name).label;
  if (label == nullptr || label->kind != kind) {
    decoder.refuse(fmt::format("{} is not {} in this scope", syntax::cited(name),
                               kind == syntax::Label::Kind::kPlace ? "a label" : "a list of .branchtargets"));
  }
  return *label;
}

const syntax::Label& label_operand(StatementDecoder& decoder, std::size_t operand, syntax::Label::Kind kind) {
  const syntax::Term& term = decoder.term(operand);
  if (!term.is_plain_name() || !term.selector.empty()) {
    decoder.refuse(fmt::format("operand {} must be a label", operand + 1));
  }
  return label_named(decoder, term.name, kind);
}

void decode_bra(StatementDecoder& decoder) {
  decoder.take("uni");
  decoder.emit(branch_to(decoder.activation().label(label_operand(decoder, 0, syntax::Label::Kind::kPlace))));
}

void decode_brx(StatementDecoder& decoder) {
  decoder.take("uni");
  if (!decoder.take("idx")) {
    decoder.refuse("it needs .idx");
  }
  std::vector<Builder::Label> table;
  for (const std::string_view name : label_operand(decoder, 1, syntax::Label::Kind::kBranchTargets).targets) {
    table.push_back(decoder.activation().label(label_named(decoder, name, syntax::Label::Kind::kPlace)));
  }
  // Machine code first loads the target from the constant bank.
  decoder.emit({.action = Jump{decoder.builder().add_table(std::move(table))},
                .inputs = {decoder.input(0, Type::kU32)},
                .cost = {.pipe = Pipe::kControl, .others = 2, .depth = 3}});
}

void decode_ret(StatementDecoder& decoder) {
  decoder.take("uni");
  const Activation& activation = decoder.activation();
  decoder.emit(activation.function().is_entry ? Instruction{.action = Exit{}, .cost = kOneControl}
                                              : branch_to(activation.end()));
}

/// A size that no stack has cannot wrap the pointer round.
std::uint64_t after_allocation(std::uint64_t start, std::uint64_t size, Modes /*modes*/) {
  return start + round_up(std::min(size, 2 * kMostLocalBytes), kStackAlignment);
}

}  // namespace

Translator::Translator(const Context& context, Refusals& refusals)
    : context_(context),
      builder_(context.builder),
      refusals_(refusals),
      stack_pointer_(context.builder.temporary(Width::kWide)) {
  for (const syntax::Function* function : context.graph.functions()) {
    if (function->is_entry || context.graph.facts(*function).is_inlined) {
      continue;
    }
    builder_.set_line(function->line);
    Linkage& linkage = linkages_[function];
    linkage = {builder_.new_labels(), builder_.add_table({}), builder_.temporary(Width::kNarrow)};
    for (const syntax::Variable& formal :
         std::span(function->variables).first(function->results + function->parameters)) {
      if (formal.size() == 0) {
        syntax::refuse_at(context.module.file, formal.line, fmt::format("{} needs a size", syntax::cited(formal.name)));
      }
      linkage.formals.push_back(argument_in_registers(builder_, formal));
    }
  }
}

Bytes Translator::translate() {
  const syntax::Function& entry = *context_.graph.functions().back();
  build_entry(entry);
  for (const auto& [function, linkage] : linkages_) {
    build_function(*function, linkage);
  }
  if (!uses_stack_) {
    return Bytes{fixed_frames_end_};
  }
  const Address start = round_up(fixed_frames_end_, kStackAlignment);
  builder_.set_line(first_line_of(entry));
  builder_.splice(0, 0, {copy(stack_pointer_, builder_.constant(Width::kWide, start))});
  return Bytes{std::min(start + std::max(kLeastStack, kLeastFrames * largest_frame_), kMostLocalBytes)};
}

void Translator::build_entry(const syntax::Function& entry) {
  builder_.set_line(entry.line);
  Frame frame;
  Activation activation(context_, entry, frame);
  decode_statements(activation);
  builder_.add({.action = Exit{}, .cost = kOneControl});
  fixed_frames_end_ = frame.end;
}

void Translator::build_function(const syntax::Function& function, const Linkage& linkage) {
  const bool is_recursive = context_.graph.facts(function).is_recursive;
  builder_.place(linkage.entry);
  builder_.set_line(first_line_of(function));
  const Operand link = builder_.value(copy(builder_.temporary(Width::kNarrow), linkage.link));
  body_ = {.first_block = builder_.last_block(), .first_register = link.index, .link = link};
  Frame frame = is_recursive ? Frame{.pointer = builder_.temporary(Width::kWide)}
                             : Frame{.used = fixed_frames_end_, .end = fixed_frames_end_};
  expand(function, frame, linkage.formals);
  builder_.add({.action = Jump{linkage.returns}, .inputs = {link}, .cost = kOneControl});
  if (!is_recursive) {
    fixed_frames_end_ = frame.end;
    return;
  }
  // A refused statement may have left the flow unfinished.
  if (!refusals_.empty()) {
    return;
  }
  if (frame.end > 0) {
    put_frame_on_stack(frame);
  }
  uses_stack_ = true;
  largest_frame_ = std::max(largest_frame_, round_up(frame.end, frame.alignment) + frame.alignment - kStackAlignment +
                                                save_registers(builder_, body_, stack_pointer_));
}

void Translator::put_frame_on_stack(const Frame& frame) {
  const Operand before = builder_.temporary(Width::kWide);
  const Operand size = builder_.constant(Width::kWide, round_up(frame.end, kStackAlignment));
  const std::size_t jump = builder_.routine().blocks.back().code.size() - 1;
  builder_.splice(builder_.last_block(), jump, {copy(stack_pointer_, before)});
  builder_.set_line(builder_.routine().blocks[body_.first_block].code.front().line);
  builder_.splice(body_.first_block, 0,
                  {copy(before, stack_pointer_), align_up(*frame.pointer, stack_pointer_, frame.alignment),
                   sum(stack_pointer_, *frame.pointer, size, kOneInteger)});
}

/// Adds a copy of a function's code, between the moves that pass its arguments and its results.
void Translator::expand(const syntax::Function& function, Frame& frame, std::span<const Argument> actuals) {
  Activation activation(context_, function, frame);
  for (std::size_t index = function.results; index < actuals.size(); ++index) {
    pass(builder_, activation.holder(function.variables[index]), actuals[index]);
  }
  std::optional<Operand> stack_before;
  if (context_.graph.facts(function).allocates) {
    stack_before = builder_.value(copy(builder_.temporary(Width::kWide), stack_pointer_));
  }
  decode_statements(activation);
  for (std::size_t index = 0; index < function.results; ++index) {
    pass(builder_, actuals[index], activation.holder(function.variables[index]));
  }
  if (stack_before) {
    builder_.add(copy(stack_pointer_, *stack_before));
  }
}

void Translator::decode_statements(Activation& activation) {
  const syntax::Function& function = activation.function();
  auto label = function.labels.begin();
  const auto place_labels = [&](std::size_t position) {
    for (; label != function.labels.end() && label->position == position; ++label) {
      if (label->kind == syntax::Label::Kind::kPlace) {
        builder_.place(activation.label(*label));
      }
    }
  };
  for (std::size_t position = 0; position < function.statements.size(); ++position) {
    place_labels(position);
    const syntax::Statement& statement = function.statements[position];
    try {
      StatementDecoder decoder(context_, activation, statement);
      decode(decoder);
      decoder.finish();
    } catch (const Refusal& refusal) {
      refusals_.add(statement.line, refusal.what());
    }
  }
  place_labels(function.statements.size());
  builder_.place(activation.end());
  builder_.set_line(last_line_of(function));
}

void Translator::decode(StatementDecoder& decoder) {
  const std::string_view opcode = decoder.statement().words[0];
  if (opcode == "bra") {
    decode_bra(decoder);
  } else if (opcode == "brx") {
    decode_brx(decoder);
  } else if (opcode == "ret") {
    decode_ret(decoder);
  } else if (opcode == "call") {
    decode_call(decoder);
  } else if (opcode == "alloca") {
    decode_alloca(decoder);
  } else if (opcode == "stacksave") {
    decode_stacksave(decoder);
  } else if (opcode == "stackrestore") {
    decode_stackrestore(decoder);
  } else {
    decode_plain(decoder);
  }
}

void Translator::decode_alloca(StatementDecoder& decoder) {
  const Type type = decoder.take_type({Type::kU32, Type::kU64});
  // clang writes 0 for the default.
  const auto asked = static_cast<std::uint64_t>(decoder.operands() > 2 ? decoder.immediate(2) : 0);
  const std::uint64_t alignment = asked == 0 ? kStackAlignment : asked;
  if (!std::has_single_bit(alignment) || alignment > 1U << 23U) {
    decoder.refuse("the alignment must be a power of two, up to 2^23");
  }
  uses_stack_ = true;
  const Operand start =
      builder_.value(align_up(decoder.temporary(Width::kWide), stack_pointer_, static_cast<std::uint32_t>(alignment)));
  decoder.emit(compute<after_allocation>(stack_pointer_, {start, decoder.input(1, type)}, kOneInteger));
  decoder.emit(copy(decoder.output(0, type), start));
}

void Translator::decode_stacksave(StatementDecoder& decoder) {
  uses_stack_ = true;
  decoder.emit(copy(decoder.output(0, decoder.take_type({Type::kU32, Type::kU64})), stack_pointer_));
}

void Translator::decode_stackrestore(StatementDecoder& decoder) {
  uses_stack_ = true;
  decoder.emit(copy(stack_pointer_, decoder.input(0, decoder.take_type({Type::kU32, Type::kU64}))));
}

}  // namespace systole::ptx::load
