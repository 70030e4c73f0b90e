#pragma once

#include <systole/ptx/kernel.hpp>
#include <systole/ptx/passes/flow_graph.hpp>

namespace systole::ptx::passes {

/// Tidies the graph and orders its blocks. Each loop is then contiguous, and only its last block leads back, by a
/// Branch or by `next`, to its first. Every other edge leads forward.
void lay_out(FlowGraph& graph);

/// Turns a graph that has been laid out into instructions and jump tables, with indices for labels.
Code emit(FlowGraph& graph);

}  // namespace systole::ptx::passes
