#pragma once

#include <systole/compiler/graph/graph.hpp>
#include <systole/compiler/llm/scenario.hpp>

namespace systole::compiler::llm {

/// Throws InputError if the graph's tensors exceed a chip's memory. It says by how much, and what slice holds them.
void require_fit(const Graph& graph, const ModelConfig& model, const Scenario& scenario,
                 const PlatformConfig& platform);

/// On each chip.
Bytes device_bytes_of(const Job& job);

}  // namespace systole::compiler::llm
