#pragma once

#include <systole/compiler/passes/fuser.hpp>

namespace systole::compiler {

/// The step that makes a node, or for a kUpdate or a kScatter that changes its first operand. It marks what it reads as
/// stored.
Step step_for(NodeFacts& facts, Value value);

/// A plain copy, which names the buffers given.
Step copy_step(DataType type, std::uint64_t elements, BufferId from, BufferId to);

/// Names the step after a node.
void label(Step& step, const Graph& graph, const Node& node, std::string_view kind);

}  // namespace systole::compiler
