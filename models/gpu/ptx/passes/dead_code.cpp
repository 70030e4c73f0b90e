#include <algorithm>
#include <systole/ptx/passes/liveness.hpp>
#include <systole/ptx/passes/optimisations.hpp>
#include <utility>

namespace systole::ptx::passes {
namespace {

/// Loads do more: a bad address must be reported whether or not the value is used.
bool only_writes_registers(const Instruction& instruction) {
  if (is<Compute>(instruction)) {
    return !instruction.outputs.empty() && instruction.company != Company::kMembers;
  }
  return forgets(instruction) || (is<ReadSpecial>(instruction) && !reads_clock(instruction));
}

/// Finds what only feeds itself too, like an unused counter, which liveness alone would keep.
void remove_useless(FlowGraph& graph) {
  std::vector<std::vector<const Instruction*>> writers(graph.registers());
  std::vector<const Instruction*> work;
  for_each_instruction(graph, [&](const Instruction& instruction) {
    if (!only_writes_registers(instruction)) {
      work.push_back(&instruction);
      return;
    }
    for (const Operand& reg : instruction.outputs) {
      writers[reg.index].push_back(&instruction);
    }
  });
  std::vector<bool> needed(graph.registers());
  while (!work.empty()) {
    const Instruction& instruction = *work.back();
    work.pop_back();
    for_each_read(instruction, [&](const Operand& reg) {
      if (!needed[reg.index]) {
        needed[reg.index] = true;
        work.insert(work.end(), writers[reg.index].begin(), writers[reg.index].end());
      }
    });
  }
  for (Block& block : graph.blocks) {
    std::erase_if(block.code, [&](const Instruction& instruction) {
      return only_writes_registers(instruction) &&
             std::ranges::none_of(instruction.outputs, [&](const Operand& reg) { return needed[reg.index]; });
    });
  }
}

void drop_unread_result(Instruction& instruction) {
  if (const auto* load = std::get_if<Load>(&instruction.action); load != nullptr && !load->ordered) {
    instruction.cost.pipe = Pipe::kNone;
  }
  const auto* atomic = std::get_if<Atomic>(&instruction.action);
  if (atomic != nullptr && instruction.inputs.size() == 1U + atomic->elements) {
    instruction.outputs.clear();
  }
}

/// A register is live where its entry in `live_in_block` is `label`.
void sweep(Block& block, Label label, std::vector<Label>& live_in_block) {
  const auto is_live = [&](const Operand& reg) { return live_in_block[reg.index] == label; };
  auto kept = block.code.rbegin();
  for (auto at = block.code.rbegin(); at != block.code.rend(); ++at) {
    if (std::ranges::none_of(at->outputs, is_live)) {
      if (only_writes_registers(*at)) {
        continue;
      }
      drop_unread_result(*at);
    }
    for (const Operand& reg : at->outputs) {
      live_in_block[reg.index] = at->guard ? live_in_block[reg.index] : kNowhere;
    }
    for_each_read(*at, [&](const Operand& reg) { live_in_block[reg.index] = label; });
    std::iter_swap(kept++, at);
  }
  block.code.erase(block.code.begin(), kept.base());
}

}  // namespace

void remove_dead_code(FlowGraph& graph) {
  remove_useless(graph);
  const Liveness live = liveness_of(graph);
  std::vector<Label> live_in_block(graph.registers(), kNowhere);
  for (Label label = 0; label < graph.blocks.size(); ++label) {
    for (const std::uint32_t reg : live.out[label]) {
      live_in_block[reg] = label;
    }
    sweep(graph.blocks[label], label, live_in_block);
  }
}

}  // namespace systole::ptx::passes
