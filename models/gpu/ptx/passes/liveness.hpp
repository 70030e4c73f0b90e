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
  std::vector<bool> unwritten;  ///< For each register, whether some path reads it before any unguarded write.
};

Liveness liveness_of(const FlowGraph& graph);

/// Each instruction has two moments, to read and then to write. So has the end of each block.
struct Span {
  std::uint32_t start = 0;
  std::uint32_t end = 0;  ///< The first moment after it.
};

/// When a register is in use: in order, with gaps between.
using Life = std::vector<Span>;

/// The inputs of an instruction that `lingers` stay in use while it writes.
std::vector<Life> lives_of(const FlowGraph& graph, bool (*lingers)(const Instruction&) = nullptr);

/// For each register, whether it has one write, which is unguarded and comes before every read on every path. An
/// instruction that reads only such registers has the same value wherever its output is read.
std::vector<bool> written_once(const FlowGraph& graph, const Liveness& live);
inline std::vector<bool> written_once(const FlowGraph& graph) { return written_once(graph, liveness_of(graph)); }

}  // namespace systole::ptx::passes
