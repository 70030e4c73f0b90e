#pragma once

#include <optional>
#include <systole/compiler/graph/builder.hpp>
#include <systole/compiler/plan/plan.hpp>
#include <vector>

namespace systole::compiler {

/// A graph on its way to becoming another, node by node.
struct Rewriting {
  const Graph& old;
  const std::vector<std::uint32_t>& uses;  ///< In the old graph.
  const Values& renamed;                   ///< The new value of each old one so far.
  Builder& builder;

  Value operator()(Value value) const { return renamed[static_cast<std::size_t>(value)]; }
};

// Each gives what is to stand for an old node, if it is of its kind.

/// A product of softmax(q · kᵀ) and v, where nothing else needs the scores.
std::optional<Value> as_attention(const Rewriting& rewriting, Value dot, std::uint64_t widest_head);

/// The same, where the softmax's division comes after the second product.
std::optional<Value> as_attention_divided_late(const Rewriting& rewriting, const Node& quotient,
                                               std::uint64_t widest_head);

/// Drops what nothing needs, and applies those rewrites that the options allow.
Graph rewrite(Graph graph, const PlanOptions& options);

}  // namespace systole::compiler
