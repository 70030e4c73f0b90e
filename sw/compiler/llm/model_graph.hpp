#pragma once

#include <systole/compiler/graph/graph.hpp>
#include <systole/compiler/llm/scenario.hpp>

namespace systole::compiler::llm {

struct ModelGraph {
  Graph graph;
  std::uint64_t routed = 0;  ///< Pairs of token and expert, in all layers and replicas.
  std::uint64_t dropped = 0;
};

ModelGraph model_graph(const ModelConfig& model, const Scenario& scenario);

/// What the model needs by its own definition, on all chips: no padding, no draft tokens that are refused, nothing
/// computed twice.
double useful_flops(const ModelConfig& model, const Scenario& scenario, double kept_share);

}  // namespace systole::compiler::llm
