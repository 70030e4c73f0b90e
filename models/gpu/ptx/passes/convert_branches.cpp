#include <algorithm>
#include <iterator>
#include <systole/ptx/passes/liveness.hpp>
#include <systole/ptx/passes/optimisations.hpp>
#include <utility>

namespace systole::ptx::passes {
namespace {

/// Machine instructions. The CUDA programming guide gives 7 as the threshold for a branch that may diverge.
constexpr unsigned kLongestArm = 7;

bool can_take_guard(const Instruction& instruction, const Operand& condition) {
  const auto* load = std::get_if<Load>(&instruction.action);
  const bool plain = is<Compute, Store, Atomic, Prefetch, AsyncCopy>(instruction) ||
                     (load != nullptr && !load->ordered) || (is<ReadSpecial>(instruction) && !reads_clock(instruction));
  return plain && instruction.company == Company::kNone && !instruction.guard &&
         std::ranges::count(instruction.outputs, condition) == 0;
}

bool is_short_arm(const Block& arm, const Operand& condition) {
  unsigned length = 0;
  for (const Instruction& instruction : arm.code) {
    if (!can_take_guard(instruction, condition)) {
      return false;
    }
    length += is_free(instruction) ? 0U : instruction.cost.count + instruction.cost.others;
  }
  return length <= kLongestArm;
}

/// `live` is what the branch left live: any other register that the arms write starts its life in them.
void absorb_arms(FlowGraph& graph, Block& block, const std::vector<Label>& arms, std::vector<std::uint32_t> live) {
  const Instruction branch = std::move(block.code.back());
  block.code.pop_back();
  for (const Label arm : arms) {
    for (Instruction& instruction : std::exchange(graph.blocks[arm].code, {})) {
      for (const Operand& reg : instruction.outputs) {
        const auto place = std::ranges::lower_bound(live, reg.index);
        if (place == live.end() || *place != reg.index) {
          live.insert(place, reg.index);
          block.code.push_back(forget(reg));
        }
      }
      instruction.guard = branch.guard;
      instruction.guard_negated = branch.guard_negated != (arm == block.next);
      block.code.push_back(std::move(instruction));
    }
  }
}

}  // namespace

void convert_branches(FlowGraph& graph) {
  const auto before = predecessors(graph);
  const Liveness live = liveness_of(graph);
  for (Label label = 0; label < graph.blocks.size(); ++label) {
    Block& block = graph.blocks[label];
    const Branch* branch = branch_of(block);
    if (branch == nullptr) {
      continue;
    }
    const auto is_arm = [&](Label arm) {
      return before[arm].size() == 1 && is_short_arm(graph.blocks[arm], *block.code.back().guard);
    };
    const Label first = std::min(block.next, branch->target);
    const Label second = std::max(block.next, branch->target);
    const Label join = graph.blocks[first].next;
    if (first <= label || !is_arm(first)) {
      continue;
    }
    if (join == second && !only_exits(graph.blocks[join])) {
      absorb_arms(graph, block, {first}, live.out[label]);
      block.next = join;
    } else if (join == graph.blocks[second].next && is_arm(second)) {
      absorb_arms(graph, block, {first, second}, live.out[label]);
      block.next = join;
    }
  }
}

}  // namespace systole::ptx::passes
