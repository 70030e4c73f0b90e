#include <algorithm>
#include <systole/ptx/passes/layout.hpp>
#include <utility>

namespace systole::ptx::passes {
namespace {

/// But not one that leads back, which is where a loop's lanes meet.
void skip_empty_blocks(FlowGraph& graph) {
  std::vector<Label> landing(graph.blocks.size());
  for (auto label = static_cast<Label>(graph.blocks.size()); label-- > 0;) {
    Block& block = graph.blocks[label];
    for_each_edge(graph, label, [&](Label& to) { to = to > label ? landing[to] : to; });
    if (const Branch* branch = branch_of(block); branch != nullptr && branch->target == block.next) {
      block.code.pop_back();
    }
    landing[label] = block.code.empty() && block.next > label ? block.next : label;
  }
  for (Label label = 0; label < graph.blocks.size(); ++label) {
    for_each_edge(graph, label, [&](Label& to) {
      while (to < label && landing[to] == landing[to + 1]) {
        ++to;
      }
    });
  }
}

void invert(Block& block) {
  std::swap(branch_of(block)->target, block.next);
  block.code.back().guard_negated = !block.code.back().guard_negated;
}

/// Lanes that leave at once hold up no barrier.
void exit_in_place(FlowGraph& graph) {
  for (Label label = 0; label < graph.blocks.size(); ++label) {
    Block& block = graph.blocks[label];
    const Branch* branch = branch_of(block);
    if (branch == nullptr || branch->target <= label || block.next <= label) {
      continue;
    }
    if (only_exits(graph.blocks[block.next])) {
      invert(block);
    }
    if (only_exits(graph.blocks[branch->target])) {
      block.code.back().action = Exit{};
    }
  }
}

/// Makes the way to `next` an instruction, unless it is the block that follows.
void end_block(FlowGraph& graph, Label label) {
  Block& block = graph.blocks[label];
  if (Branch* branch = branch_of(block)) {
    if (branch->target == label + 1 || (block.next <= label && branch->target > label)) {
      invert(block);
    }
    branch->polls = block.polls && branch->target <= label;
  }
  if (block.next == kNowhere || block.next == label + 1) {
    return;
  }
  Instruction leave{.action = Exit{}, .cost = {.pipe = Pipe::kControl}, .line = block.line};
  if (!only_exits(graph.blocks[block.next])) {
    leave.action = Branch{.target = block.next, .polls = block.polls && block.next <= label};
  }
  block.code.push_back(std::move(leave));
}

}  // namespace

Code emit(FlowGraph& graph) {
  for (Block& block : graph.blocks) {
    std::erase_if(block.code, forgets);
  }
  skip_empty_blocks(graph);
  exit_in_place(graph);
  drop_unreachable(graph);

  Code code;
  std::vector<std::uint32_t> starts;
  std::uint32_t size = 0;
  for (Label label = 0; label < graph.blocks.size(); ++label) {
    end_block(graph, label);
    starts.push_back(size);
    size += static_cast<std::uint32_t>(graph.blocks[label].code.size());
  }
  code.instructions.reserve(size);
  for_each_instruction(graph, [&](Instruction& instruction) {
    if (auto* branch = std::get_if<Branch>(&instruction.action)) {
      branch->target = starts[branch->target];
    } else if (auto* jump = std::get_if<Jump>(&instruction.action)) {
      std::vector<std::uint32_t>& table = code.jump_tables.emplace_back(graph.jump_tables[jump->table]);
      std::ranges::transform(table, table.begin(), [&](Label label) { return starts[label]; });
      jump->table = static_cast<std::uint32_t>(code.jump_tables.size() - 1);
    }
    code.instructions.push_back(std::move(instruction));
  });
  return code;
}

}  // namespace systole::ptx::passes
