#include <algorithm>
#include <map>
#include <numeric>
#include <systole/compiler/graph/access.hpp>
#include <systole/compiler/passes/rewrite.hpp>

namespace systole::compiler {
namespace {

/// Whether a view takes some columns of a product that has one axis of them, and is large.
bool takes_columns_of_product(const Graph& graph, const Node& view) {
  constexpr std::uint64_t kWorthAStep = 256;
  if (!is_fixed_view(view) || graph[view.operands[0]].kind != NodeKind::kDot) {
    return false;
  }
  const Node& dot = graph[view.operands[0]];
  if (graph[dot.operands[1]].shape.size() != dot.batch + dot.reduced + 1 || view.shape.size() != dot.shape.size() ||
      !std::equal(view.shape.begin(), view.shape.end() - 1, dot.shape.begin())) {
    return false;
  }
  return Strides{0, view.strides.steps}.is_dense(dot.shape) && view.shape.back() >= kWorthAStep &&
         element_count(view.shape) / view.shape.back() >= kWorthAStep;
}

/// Products whose columns are only ever taken apart, as a gated layer's are. Each part then has its own epilogue.
std::vector<bool> products_to_part(const Graph& graph, const std::vector<std::uint32_t>& uses) {
  std::map<Value, std::map<std::int64_t, std::uint64_t>> parts;
  for (std::size_t index = 0; index < uses.size(); ++index) {
    if (const Node& node = graph.nodes[index]; uses[index] > 0 && takes_columns_of_product(graph, node)) {
      parts[node.operands[0]][node.strides.offset] = node.shape.back();
    }
  }
  std::vector<bool> parted(uses.size());
  for (const auto& [dot, widths] : parts) {
    std::uint64_t covered = 0;
    bool abut = widths.size() == uses[index_of(dot)];
    for (const auto& [start, width] : widths) {
      abut = abut && static_cast<std::uint64_t>(start) == covered;
      covered += width;
    }
    parted[index_of(dot)] = abut && covered == graph[dot].shape.back();
  }
  return parted;
}

Value part_of_product(const Rewriting& rewriting, const Node& view) {
  Node dot = rewriting.old[view.operands[0]];
  Shape sizes = rewriting.old[dot.operands[1]].shape;
  Shape starts(sizes.size());
  starts.back() = static_cast<std::uint64_t>(view.strides.offset);
  sizes.back() = view.shape.back();
  const Value columns = rewriting.builder.slice(rewriting(dot.operands[1]), starts, sizes);
  dot.operands = {rewriting(dot.operands[0]), columns};
  dot.shape = view.shape;
  return rewriting.builder.copy(std::move(dot));
}

/// Matrix units lack the type; or there is no matrix in it; or it is a depthwise convolution, whose many tiny products
/// lie interleaved in memory.
bool suits_vector_unit(const Graph& graph, const Node& dot) {
  const Node& a = graph[dot.operands[0]];
  const std::size_t first_n = a.shape.size() - dot.reduced;
  const std::uint64_t m = elements_between(dot.shape, dot.batch, first_n);
  const std::uint64_t n = elements_between(dot.shape, first_n, dot.shape.size());
  const bool interleaved = a.kind == NodeKind::kView && n <= 2 &&
                           std::count(a.strides.steps.begin(), a.strides.steps.begin() + dot.batch, 1) > 0;
  return (!hal::is_float(a.type) && a.type != DataType::kI8) || (m == 1 && n == 1) || interleaved;
}

Value as_sum_of_products(const Rewriting& rewriting, const Node& dot) {
  Builder& builder = rewriting.builder;
  const Shape& a = rewriting.old[dot.operands[0]].shape;
  const auto first_n = static_cast<std::ptrdiff_t>(a.size() - dot.reduced);
  Shape space = dot.shape;
  space.insert(space.end(), a.begin() + first_n, a.end());
  Axes a_axes(space.size());
  std::iota(a_axes.begin(), a_axes.end(), 0);
  Axes b_axes = a_axes;
  a_axes.erase(a_axes.begin() + first_n, a_axes.end() - dot.reduced);
  std::rotate(b_axes.begin() + first_n, b_axes.end() - dot.reduced, b_axes.end());
  b_axes.erase(b_axes.begin() + dot.batch, b_axes.begin() + first_n);
  const Value left = builder.convert(builder.broadcast(rewriting(dot.operands[0]), space, a_axes), dot.type);
  const Value right = builder.convert(builder.broadcast(rewriting(dot.operands[1]), space, b_axes), dot.type);
  return builder.sum_of_products(builder.map(ScalarOp::kMul, {left, right}), dot.reduced, dot.counted);
}

}  // namespace

Graph rewrite(Graph graph, const PlanOptions& options) {
  const std::vector<std::uint32_t> uses = count_uses(graph);
  const bool fuses = options.fusion && options.vector_unit;
  const std::vector<bool> parted = fuses ? products_to_part(graph, uses) : std::vector<bool>(uses.size());
  Builder builder(Graph{.tensors = std::move(graph.tensors),
                        .attentions = graph.attentions,
                        .collectives = std::move(graph.collectives),
                        .labels = std::move(graph.labels)});
  Values renamed(uses.size());
  const Rewriting rewriting{graph, uses, renamed, builder};
  for (std::size_t index = 0; index < uses.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (uses[index] == 0 && node.kind != NodeKind::kInput) {
      continue;
    }
    Node same = node;
    std::ranges::transform(node.operands, same.operands.begin(), rewriting);
    renamed[index] = builder.copy(std::move(same));
    if (node.kind == NodeKind::kView && parted[index_of(node.operands[0])]) {
      renamed[index] = part_of_product(rewriting, node);
    } else if (fuses && node.kind == NodeKind::kMap && node.op == ScalarOp::kDiv) {
      renamed[index] = as_attention_divided_late(rewriting, node, options.widest_head).value_or(renamed[index]);
    } else if (node.kind == NodeKind::kDot && options.vector_unit) {
      if (const auto attention =
              fuses ? as_attention(rewriting, static_cast<Value>(index), options.widest_head) : std::nullopt) {
        renamed[index] = *attention;
      } else if (suits_vector_unit(graph, node)) {
        renamed[index] = as_sum_of_products(rewriting, node);
      }
    }
  }
  Graph result = std::move(builder).finish();
  result.inputs = std::move(graph.inputs);
  result.outputs = std::move(graph.outputs);
  for (std::vector<Port>* ports : {&result.inputs, &result.outputs}) {
    for (Port& port : *ports) {
      port.value = rewriting(port.value);
    }
  }
  return result;
}

}  // namespace systole::compiler
