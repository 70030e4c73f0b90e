#pragma once

#include <cstdint>
#include <limits>
#include <systole/ptx/routine.hpp>
#include <vector>

namespace systole::ptx::passes {

using Label = std::uint32_t;
inline constexpr Label kNowhere = std::numeric_limits<Label>::max();

/// Its last instruction may be a Jump, an Exit, a Trap or a guarded Branch. Lanes which that does not take go to
/// `next`.
struct Block {
  std::vector<Instruction> code;
  Label next = kNowhere;
  std::uint32_t line = 0;  ///< For the branch to `next`, should it need one.

  // Set by lay_out().
  unsigned depth = 0;  ///< How many loops it is in.
  bool polls = false;  ///< It closes a loop that waits for another thread.
};

/// A routine whose blocks may be put in any order, but for the entry, which is the first.
struct FlowGraph {
  std::vector<Block> blocks;
  std::vector<std::vector<Label>> jump_tables;  ///< One for each Jump.
  Routine values;                               ///< Only its registers and constants.

  std::size_t registers() const { return values.registers.size(); }
  std::uint64_t bits_of(const Operand& constant) const { return values.constants[constant.index].second; }
};

template <class... Actions>
bool is(const Instruction& instruction) {
  return (std::holds_alternative<Actions>(instruction.action) || ...);
}

inline bool has_terminator(const Block& block) {
  return !block.code.empty() && is<Branch, Jump, Exit, Trap>(block.code.back());
}

/// The guarded Branch that ends a block, or null.
inline Branch* branch_of(Block& block) {
  return block.code.empty() ? nullptr : std::get_if<Branch>(&block.code.back().action);
}

/// A mark that these registers hold nothing of use, so that a guarded write after it starts a life. It is not emitted.
inline Instruction forget(const Operand& reg) {
  return {.action = Nothing{}, .outputs = {reg}, .cost = {.pipe = Pipe::kNone}};
}
inline bool forgets(const Instruction& instruction) { return is<Nothing>(instruction) && !instruction.outputs.empty(); }

inline bool is_free(const Instruction& instruction) { return instruction.cost.pipe == Pipe::kNone; }

inline bool only_exits(const Block& block) {
  return block.code.size() == 1 && is<Exit>(block.code[0]) && !block.code[0].guard;
}

bool reads_clock(const Instruction& instruction);
bool reads_global_memory(const Instruction& instruction);

/// The offset that the action adds to this input, if it is an address that has one.
std::int64_t* offset_of(Instruction& instruction, std::size_t input);

/// Visits each label that a block may go on to, repeats included.
template <class Graph, class Visit>
void for_each_edge(Graph& graph, Label from, Visit visit) {
  auto& block = graph.blocks[from];
  if (block.next != kNowhere) {
    visit(block.next);
  }
  if (block.code.empty()) {
    return;
  }
  if (auto* branch = std::get_if<Branch>(&block.code.back().action)) {
    visit(branch->target);
  } else if (const auto* jump = std::get_if<Jump>(&block.code.back().action)) {
    for (auto& target : graph.jump_tables[jump->table]) {
      visit(target);
    }
  }
}

/// Visits the registers among the inputs, and the guard.
template <class AnyInstruction, class Visit>
void for_each_read(AnyInstruction& instruction, Visit visit) {
  for (auto& input : instruction.inputs) {
    if (!input.constant) {
      visit(input);
    }
  }
  if (instruction.guard && !instruction.guard->constant) {
    visit(*instruction.guard);
  }
}

template <class AnyInstruction, class Visit>
void for_each_register(AnyInstruction& instruction, Visit visit) {
  for_each_read(instruction, visit);
  for (auto& output : instruction.outputs) {
    visit(output);
  }
}

template <class Graph, class Visit>
void for_each_instruction(Graph& graph, Visit visit) {
  for (auto& block : graph.blocks) {
    for (auto& instruction : block.code) {
      visit(instruction);
    }
  }
}

/// The instructions with these indices.
std::vector<Instruction> in_order(std::vector<Instruction> code, const std::vector<std::uint32_t>& order);

FlowGraph graph_of(Routine routine);

/// For each register, whether a GroupProduct names it.
std::vector<bool> product_registers(const FlowGraph& graph);

/// For each block, one entry for each edge into it.
std::vector<std::vector<Label>> predecessors(const FlowGraph& graph);

/// Keeps these blocks alone, in this order. They must lead only to each other.
void reorder(FlowGraph& graph, const std::vector<Label>& order);

void drop_unreachable(FlowGraph& graph);

/// Drops the blocks that cannot be reached, and joins each block to the one before if that is its only way in and out.
void tidy(FlowGraph& graph);

}  // namespace systole::ptx::passes
