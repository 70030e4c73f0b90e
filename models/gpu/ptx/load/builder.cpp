#include <fmt/core.h>

#include <iterator>
#include <systole/ptx/load/builder.hpp>
#include <systole/ptx/load/glue.hpp>
#include <systole/ptx/syntax/tokens.hpp>

namespace systole::ptx::load {
namespace {

constexpr std::size_t kMostParts = 2'000'000;

}  // namespace

bool ends_block(const Action& action) {
  return std::holds_alternative<Branch>(action) || std::holds_alternative<Jump>(action) ||
         std::holds_alternative<Exit>(action) || std::holds_alternative<Trap>(action);
}

Instruction branch_to(Builder::Label label) { return {.action = Branch{.target = label}, .cost = kOneControl}; }

Operand Builder::carry() {
  if (!carry_) {
    carry_ = temporary(Width::kPredicate);
  }
  return *carry_;
}

void Builder::charge(std::size_t parts) {
  parts_ += parts;
  if (parts_ > kMostParts) {
    syntax::refuse_at(file_, line_,
                      fmt::format("with what it calls, the kernel has over {} instructions and labels", kMostParts));
  }
}

void Builder::add(Instruction instruction) {
  charge(1);
  if (block_ended_) {
    routine_.blocks.emplace_back();
  }
  block_ended_ = ends_block(instruction.action);
  instruction.line = line_;
  routine_.blocks.back().code.push_back(std::move(instruction));
}

Operand Builder::value(Instruction instruction) {
  const Operand output = instruction.outputs[0];
  add(std::move(instruction));
  return output;
}

void Builder::splice(std::uint32_t block, std::size_t index, std::vector<Instruction> code) {
  charge(code.size());
  for (Instruction& instruction : code) {
    instruction.line = line_;
  }
  std::vector<Instruction>& into = routine_.blocks[block].code;
  into.insert(into.begin() + static_cast<std::ptrdiff_t>(index), std::make_move_iterator(code.begin()),
              std::make_move_iterator(code.end()));
}

Builder::Label Builder::new_labels(std::size_t count) {
  charge(count);
  blocks_.resize(blocks_.size() + count);
  return static_cast<Label>(blocks_.size() - count);
}

void Builder::place(Label label) {
  // Nothing may lead back to the entry, where the stack is set up.
  if (block_ended_ || !routine_.blocks.back().code.empty() || last_block() == 0) {
    routine_.blocks.emplace_back();
  }
  block_ended_ = false;
  blocks_[label] = last_block();
}

void Builder::place_apart(Label label) {
  block_ended_ = true;
  place(label);
  block_ended_ = true;
}

std::uint32_t Builder::add_table(std::vector<Label> labels) {
  charge(labels.size());
  routine_.jump_tables.push_back(std::move(labels));
  return static_cast<std::uint32_t>(routine_.jump_tables.size() - 1);
}

Routine Builder::finish() && {
  for (Routine::Block& block : routine_.blocks) {
    if (auto* branch = block.code.empty() ? nullptr : std::get_if<Branch>(&block.code.back().action)) {
      branch->target = block_of(branch->target);
    }
  }
  for (std::vector<Label>& table : routine_.jump_tables) {
    for (Label& label : table) {
      label = block_of(label);
    }
  }
  return std::move(routine_);
}

}  // namespace systole::ptx::load
