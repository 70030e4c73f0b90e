#pragma once

#include <systole/ptx/kernel.hpp>
#include <systole/ptx/passes/flow_graph.hpp>

namespace systole::ptx::passes {

struct Allocation {
  AlignedVector<std::byte> constants;
  std::uint32_t registers = 0;
  Bytes register_file;
};

/// Gives every operand of a graph that has been laid out its offset, and the registers dense indices. Registers share
/// storage but never an index, so a scoreboard sees only true dependences.
Allocation allocate(FlowGraph& graph);

}  // namespace systole::ptx::passes
