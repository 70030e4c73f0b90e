#pragma once

#include <cstdint>
#include <systole/ptx/passes/flow_graph.hpp>
#include <vector>

namespace systole::ptx::passes {

/// The indices of the registers that hold a value which may yet be read, at the edges of each block of a graph that has
/// been laid out. A guarded write ends no life, and none starts before the first write that could have run.
struct Liveness {
  std::vector<std::vector<std::uint32_t>> in;  ///< Sorted, as is `out`.
  std::vector<std::vector<std::uint32_t>> out;
};

Liveness liveness_of(const FlowGraph& graph);

/// Each instruction has two moments, to read and then to write. So has the end of each block.
struct Span {
  std::uint32_t start = 0;
  std::uint32_t end = 0;  ///< The first moment after it.
};

/// When a register is in use: in order, with gaps between.
using Life = std::vector<Span>;

std::vector<Life> lives_of(const FlowGraph& graph);

}  // namespace systole::ptx::passes
