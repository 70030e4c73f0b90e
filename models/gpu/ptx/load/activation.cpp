#include <fmt/core.h>

#include <algorithm>
#include <systole/ptx/load/activation.hpp>

namespace systole::ptx::load {

Activation::Activation(const Context& context, const syntax::Function& function, Frame& frame)
    : context_(context),
      function_(function),
      frame_(frame),
      frame_start_(frame.used),
      first_label_(context.builder.new_labels(function.labels.size() + 1)) {
  constexpr std::uint64_t kLargestInRegisters = 256;
  const auto& escaped = context.graph.facts(function).escaped;
  for (const syntax::Variable& variable : function.variables) {
    const bool is_argument = variable.storage == syntax::Storage::kParameter && !context.memory.find(variable);
    const bool fits_registers = variable.size() > 0 && variable.size() <= kLargestInRegisters;
    if (variable.storage == syntax::Storage::kLocal ||
        (is_argument && (!fits_registers || escaped.contains(&variable)))) {
      place(variable);
    }
  }
}

void Activation::place(const syntax::Variable& variable) {
  // Calls copy arguments by whole words.
  const std::uint32_t alignment = std::max(variable.alignment, 4U);
  const Address address = round_up(frame_.used, alignment);
  frame_.used = address + round_up(variable.size(), 4);
  if (variable.size() == 0 || frame_.used > kMostLocalBytes) {
    syntax::refuse_at(
        context_.module.file, variable.line,
        fmt::format("{} {}", syntax::cited(variable.name),
                    variable.size() == 0 ? "needs a size" : "does not fit: a thread may have 512 KiB of local memory"));
  }
  frame_.end = std::max(frame_.end, frame_.used);
  frame_.alignment = std::max(frame_.alignment, alignment);
  locals_[&variable] = {.space = Space::kLocal, .address = address, .frame = frame_.pointer};
}

Builder::Label Activation::label(const syntax::Label& label) const {
  return first_label_ + static_cast<Builder::Label>(&label - function_.labels.data());
}

const Argument& Activation::holder(const syntax::Variable& variable, std::uint32_t number) {
  const auto index = static_cast<std::uint64_t>(&variable - function_.variables.data());
  const auto [entry, added] = holders_.try_emplace(index << 32U | number);
  if (added) {
    const auto local = locals_.find(&variable);
    entry->second = local == locals_.end() ? argument_in_registers(context_.builder, variable)
                                           : Argument{.memory = local->second, .size = variable.size()};
  }
  return entry->second;
}

std::optional<Location> Activation::location(const syntax::Variable& variable) const {
  const auto local = locals_.find(&variable);
  return local == locals_.end() ? context_.memory.find(variable) : local->second;
}

bool Activation::has_parameters_in_memory() const {
  return !function_.is_entry && !context_.graph.facts(function_).escaped.empty();
}

}  // namespace systole::ptx::load
