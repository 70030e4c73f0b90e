#include <algorithm>
#include <iterator>
#include <systole/ptx/passes/flow_graph.hpp>
#include <utility>

namespace systole::ptx::passes {
namespace {

/// Leaves in `next` what the last instruction does for every lane.
void settle_ending(Block& block) {
  if (!has_terminator(block)) {
    return;
  }
  const Branch* branch = branch_of(block);
  if (!block.code.back().guard) {
    block.next = branch != nullptr ? branch->target : kNowhere;
  }
  if (branch != nullptr && branch->target == block.next) {
    block.code.pop_back();
  }
}

}  // namespace

bool reads_clock(const Instruction& instruction) {
  const auto* read = std::get_if<ReadSpecial>(&instruction.action);
  return read != nullptr && read->which >= Special::kClock;
}

bool reads_global_memory(const Instruction& instruction) {
  const auto is_far = [](const Place& place) {
    return place.space == Space::kGlobal || place.space == Space::kGeneric;
  };
  const auto* load = std::get_if<Load>(&instruction.action);
  const auto* atomic = std::get_if<Atomic>(&instruction.action);
  return (load != nullptr && is_far(load->place)) || (atomic != nullptr && is_far(atomic->place)) ||
         is<AsyncCopy>(instruction);
}

std::int64_t* offset_of(Instruction& instruction, std::size_t input) {
  if (auto* copy = std::get_if<AsyncCopy>(&instruction.action); copy != nullptr && input < 2) {
    return input == 0 ? &copy->to_offset : &copy->from_offset;
  }
  const auto of_place = [](auto& action) -> std::int64_t* {
    if constexpr (requires { action.place; }) {
      return &action.place.offset;
    }
    return nullptr;
  };
  return input == 0 ? std::visit(of_place, instruction.action) : nullptr;
}

std::vector<Instruction> in_order(std::vector<Instruction> code, const std::vector<std::uint32_t>& order) {
  std::vector<Instruction> ordered;
  ordered.reserve(order.size());
  for (const std::uint32_t index : order) {
    ordered.push_back(std::move(code[index]));
  }
  return ordered;
}

FlowGraph graph_of(Routine routine) {
  FlowGraph graph;
  std::uint32_t line = 0;
  for (Routine::Block& source : routine.blocks) {
    if (!source.code.empty()) {
      line = source.code.back().line;
      if (auto* jump = std::get_if<Jump>(&source.code.back().action)) {
        graph.jump_tables.push_back(routine.jump_tables[jump->table]);
        jump->table = static_cast<std::uint32_t>(graph.jump_tables.size() - 1);
      }
    }
    const auto next = static_cast<Label>(graph.blocks.size() + 1);
    graph.blocks.push_back({.code = std::move(source.code), .next = next, .line = line});
  }
  // Running off the end is a return.
  graph.blocks.push_back({.code = {{.action = Exit{}, .cost = {.pipe = Pipe::kControl}, .line = line}}, .line = line});
  routine.blocks.clear();
  graph.values = std::move(routine);
  return graph;
}

std::vector<bool> product_registers(const FlowGraph& graph) {
  std::vector<bool> named(graph.registers());
  for_each_instruction(graph, [&](const Instruction& instruction) {
    if (is<GroupProduct>(instruction)) {
      for_each_register(instruction, [&](const Operand& reg) { named[reg.index] = true; });
    }
  });
  return named;
}

std::vector<std::vector<Label>> predecessors(const FlowGraph& graph) {
  std::vector<std::vector<Label>> before(graph.blocks.size());
  for (Label from = 0; from < graph.blocks.size(); ++from) {
    for_each_edge(graph, from, [&](Label to) { before[to].push_back(from); });
  }
  return before;
}

void reorder(FlowGraph& graph, const std::vector<Label>& order) {
  std::vector<Label> renamed(graph.blocks.size(), kNowhere);
  std::vector<Block> blocks;
  blocks.reserve(order.size());
  for (const Label label : order) {
    renamed[label] = static_cast<Label>(blocks.size());
    blocks.push_back(std::move(graph.blocks[label]));
  }
  graph.blocks = std::move(blocks);
  for (Label from = 0; from < graph.blocks.size(); ++from) {
    for_each_edge(graph, from, [&](Label& to) { to = renamed[to]; });
  }
}

void drop_unreachable(FlowGraph& graph) {
  std::vector<bool> seen(graph.blocks.size());
  std::vector<Label> reached{0};
  seen[0] = true;
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for_each_edge(graph, reached[i], [&](Label to) {
      if (!seen[to]) {
        seen[to] = true;
        reached.push_back(to);
      }
    });
  }
  std::ranges::sort(reached);
  reorder(graph, reached);
}

void tidy(FlowGraph& graph) {
  std::ranges::for_each(graph.blocks, settle_ending);
  drop_unreachable(graph);
  const auto before = predecessors(graph);
  for (Block& block : graph.blocks) {
    while (!has_terminator(block) && block.next != kNowhere && block.next != 0 && before[block.next].size() == 1) {
      Block tail = std::exchange(graph.blocks[block.next], {});
      std::ranges::move(tail.code, std::back_inserter(block.code));
      block.next = tail.next;
      block.line = tail.line;
    }
  }
  for (Label from = 0; from < graph.blocks.size(); ++from) {
    for_each_edge(graph, from, [&](Label& to) {
      while (to != 0 && before[to].size() == 1 && graph.blocks[to].code.empty()) {
        to = graph.blocks[to].next;
      }
    });
    settle_ending(graph.blocks[from]);
  }
  drop_unreachable(graph);
}

}  // namespace systole::ptx::passes
