#include <algorithm>
#include <functional>
#include <iterator>
#include <numeric>
#include <systole/ptx/passes/evaluate.hpp>
#include <systole/ptx/passes/liveness.hpp>
#include <systole/ptx/passes/optimisations.hpp>
#include <utility>

namespace systole::ptx::passes {
namespace {

bool lives_overlap(const Life& few, const Life& many) {
  return std::ranges::any_of(few, [&](const Span& span) {
    const auto other = std::ranges::upper_bound(many, span.start, {}, &Span::end);
    return other != many.end() && other->start < span.end;
  });
}

/// Groups of registers whose lives do not overlap.
class Groups {
 public:
  explicit Groups(const FlowGraph& graph) : lives_(lives_of(graph)), leaders_(lives_.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }

  std::uint32_t leader_of(std::uint32_t reg) {
    while (leaders_[reg] != reg) {
      reg = leaders_[reg] = leaders_[leaders_[reg]];
    }
    return reg;
  }

  void try_joining(std::uint32_t a, std::uint32_t b) {
    a = leader_of(a);
    b = leader_of(b);
    if (lives_[a].size() < lives_[b].size()) {
      std::swap(a, b);
    }
    if (a == b || lives_overlap(lives_[b], lives_[a])) {
      return;
    }
    for (const Span& span : lives_[b]) {
      lives_[a].insert(std::ranges::upper_bound(lives_[a], span.start, {}, &Span::start), span);
    }
    leaders_[b] = a;
  }

 private:
  std::vector<Life> lives_;
  std::vector<std::uint32_t> leaders_;
};

void join_registers(FlowGraph& graph) {
  std::vector<const Block*> blocks;
  blocks.reserve(graph.blocks.size());
  for (const Block& block : graph.blocks) {
    blocks.push_back(&block);
  }
  std::ranges::stable_sort(blocks, std::greater{}, &Block::depth);
  Groups groups(graph);
  for (const Block* block : blocks) {
    for (const Instruction& instruction : block->code) {
      if (is_move(instruction) && !instruction.inputs[0].constant) {
        groups.try_joining(instruction.outputs[0].index, instruction.inputs[0].index);
      }
    }
  }
  for_each_instruction(graph, [&](Instruction& instruction) {
    for_each_register(instruction, [&](Operand& reg) { reg.index = groups.leader_of(reg.index); });
  });
  for (Block& block : graph.blocks) {
    std::erase_if(block.code, [](const Instruction& one) { return is_move(one) && one.inputs == one.outputs; });
  }
}

/// A plain copy that is left is one that ptxas avoids by ordering, or by unrolling. One CS2R clears two registers.
void price_moves(FlowGraph& graph) {
  const std::vector<bool> of_products = product_registers(graph);
  for (Block& block : graph.blocks) {
    bool odd_zero = false;
    for (Instruction& move : block.code) {
      if (!is_move(move)) {
        continue;
      }
      const Operand source = move.inputs[0];
      turn_into_move(move, source);
      bool free = !source.constant && (!move.guard || of_products[source.index] || of_products[move.outputs[0].index]);
      if (source.constant && graph.bits_of(source) == 0 && !move.guard) {
        move.cost.count = 1;
        free = source.width == Width::kNarrow && std::exchange(odd_zero, !odd_zero);
      }
      move.cost.pipe = free ? Pipe::kNone : move.cost.pipe;
    }
  }
}

}  // namespace

void coalesce(FlowGraph& graph) {
  join_registers(graph);
  price_moves(graph);
}

}  // namespace systole::ptx::passes
