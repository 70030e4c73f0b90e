#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <systole/compiler/passes/steps.hpp>

namespace systole::compiler {
namespace {

Step map_step(Fusion fusion, View out) {
  out.strides = std::move(fusion.out);
  std::vector<Strides*> all = strides_in(fusion.expression);
  all.push_back(&out.strides);
  std::vector<std::size_t> groups{fusion.shape.size() - fusion.reduced, fusion.reduced};
  groups.resize(fusion.reduced > 0 ? 2 : 1);
  coalesce(fusion.shape, groups, all);
  return {.work = MapStep{std::move(fusion.shape), fusion.reduced > 0 ? groups[1] : 0, std::move(fusion.expression),
                          std::move(out)},
          .flops = fusion.flops};
}

/// An operand that a step reads in place, if its views allow that.
struct Source {
  Value value;
  Strides at;
  std::optional<Value> shift{};
  std::int64_t unit = 1;

  View stored(NodeFacts& facts) const {
    const BufferId buffer = facts.store(value);
    return {buffer, at, shift ? std::optional(Cell{facts.store(*shift)}) : std::nullopt, unit};
  }
};

/// Follows views back as far as the space allows, or until a split of it would lead further.
std::optional<Split> follow(const Graph& graph, const Shape& space, Source& source, bool widening) {
  for (;;) {
    const Node& node = graph[source.value];
    const bool widens = widening && node.kind == NodeKind::kMap && node.op == ScalarOp::kConvert &&
                        hal::is_float(node.type) && graph[node.operands[0]].type == DataType::kI8;
    if (source.shift || (node.kind != NodeKind::kView && !widens)) {
      return std::nullopt;
    }
    if (!widens) {
      Composed composed = compose(space, source.at, node.shape, node.strides);
      if (!composed.strides) {
        return composed.split;
      }
      source.at = std::move(*composed.strides);
      source.shift = is_fixed_view(node) ? std::nullopt : std::optional(node.operands[1]);
      source.unit = node.unit;
    }
    source.value = node.operands[0];
  }
}

bool runs_forward(const Strides& at) {
  return std::ranges::all_of(at.steps, [](std::int64_t step) { return step >= 0; });
}

/// Lays a fused kDot out over the axes [batch..., m..., n..., k...].
class ProductLayout {
 public:
  ProductLayout(NodeFacts& facts, Fusion fusion)
      : facts_(facts), dot_(facts.graph[*fusion.product]), fusion_(std::move(fusion)) {
    const Shape& a = facts.graph[dot_.operands[0]].shape;
    const std::size_t first_n = a.size() - dot_.reduced;
    const std::uint64_t m = elements_between(dot_.shape, dot_.batch, first_n);
    const std::uint64_t n = elements_between(dot_.shape, first_n, dot_.shape.size());
    const auto k = static_cast<std::int64_t>(elements_between(a, first_n, a.size()));
    dense_ = {Source{dot_.operands[0], {}}, Source{dot_.operands[1], {}}};
    for (const std::int64_t step : Strides::dense(fusion_.shape).steps) {
      const auto rows = static_cast<std::int64_t>(m);
      const auto columns = static_cast<std::int64_t>(n);
      const Group group = step < columns ? kN : step < rows * columns ? kM : kBatch;
      ++groups_[group];
      dense_[0].at.steps.push_back(group == kN ? 0 : step / columns * k);
      dense_[1].at.steps.push_back(group == kN ? step : group == kM ? 0 : step / rows * k);
    }
    const Shape summed(a.begin() + static_cast<std::ptrdiff_t>(first_n), a.end());
    groups_[kK] = summed.size();
    fusion_.shape.insert(fusion_.shape.end(), summed.begin(), summed.end());
    for (const std::int64_t step : Strides::dense(summed).steps) {
      dense_[0].at.steps.push_back(step);
      dense_[1].at.steps.push_back(step * static_cast<std::int64_t>(n));
    }
    sources_ = dense_;
    for (Strides* strides : all_strides()) {
      strides->steps.resize(fusion_.shape.size());
    }
  }

  Step step(View out) && {
    follow_views();
    const bool swapped = !is_inner(fusion_.out, kN);
    choose_sources();
    std::vector<Strides*> all = strides_in(fusion_.expression);
    all.insert(all.end(), {&fusion_.out, &sources_[0].at, &sources_[1].at});
    coalesce(fusion_.shape, groups_, all);
    const Axes batch = axes_of({kBatch});
    const Group m = swapped ? kN : kM;
    const Group n = swapped ? kM : kN;
    ProductStep product{.batch = picked(fusion_.shape, batch),
                        .m = picked(fusion_.shape, axes_of({m})),
                        .n = picked(fusion_.shape, axes_of({n})),
                        .k = picked(fusion_.shape, axes_of({kK})),
                        .type = facts_.graph[dot_.operands[0]].type,
                        .a = sources_[swapped ? 1 : 0].stored(facts_),
                        .b = sources_[swapped ? 0 : 1].stored(facts_),
                        .epilogue = std::move(fusion_.expression),
                        .out = std::move(out)};
    product.out.strides = fusion_.out;
    product.a.strides.steps = picked(product.a.strides.steps, axes_of({kBatch, m, kK}));
    product.b.strides.steps = picked(product.b.strides.steps, axes_of({kBatch, kK, n}));
    all = strides_in(product.epilogue);
    all.push_back(&product.out.strides);
    for (Strides* strides : all) {
      strides->steps = picked(strides->steps, axes_of({kBatch, m, n}));
    }
    product.out.strides.steps.back() = 1;
    return {.work = std::move(product), .flops = dot_.flops_of(element_count(fusion_.shape))};
  }

 private:
  enum Group : std::uint8_t { kBatch, kM, kN, kK };

  Axes axes_of(std::initializer_list<Group> groups) const {
    Axes axes;
    for (const Group group : groups) {
      const std::size_t first = std::accumulate(groups_.begin(), groups_.begin() + group, std::size_t{0});
      for (std::size_t i = 0; i < groups_[group]; ++i) {
        axes.push_back(first + i);
      }
    }
    return axes;
  }

  std::vector<Strides*> all_strides() {
    std::vector<Strides*> all = strides_in(fusion_.expression);
    all.insert(all.end(), {&fusion_.out, &dense_[0].at, &dense_[1].at, &sources_[0].at, &sources_[1].at});
    return all;
  }

  void follow_views() {
    const bool widening = facts_.options.fusion && facts_.options.epilogues;
    for (Source& source : sources_) {
      while (const std::optional<Split> split = follow(facts_.graph, fusion_.shape, source, widening)) {
        for (const Group group : {kBatch, kM, kN, kK}) {
          if (std::ranges::count(axes_of({group}), split->axis) > 0) {
            ++groups_[group];
            break;
          }
        }
        split->apply(fusion_.shape);
        std::ranges::for_each(all_strides(), [&](Strides* strides) { split->apply(*strides); });
      }
    }
  }

  /// Whether it has step 1 along the group's last axis that is longer than 1, or there is none.
  bool is_inner(const Strides& at, Group group) const {
    Axes axes = axes_of({group});
    std::erase_if(axes, [this](std::size_t axis) { return fusion_.shape[axis] == 1; });
    return axes.empty() || at.steps[axes.back()] == 1;
  }

  bool is_usable(std::size_t side) const {
    const Strides& at = sources_[side].at;
    return runs_forward(at) && (is_inner(at, kK) || is_inner(at, side == 0 ? kM : kN));
  }

  /// What cannot be read in place is copied first. A sum may take its axes in any order, which may save that.
  void choose_sources() {
    const Axes summed = axes_of({kK});
    for (std::size_t i = 0; i + 1 < summed.size() && !(is_usable(0) && is_usable(1)); ++i) {
      const auto exchange = [&] {
        std::swap(fusion_.shape[summed[i]], fusion_.shape.back());
        for (Strides* strides : all_strides()) {
          std::swap(strides->steps[summed[i]], strides->steps.back());
        }
      };
      exchange();
      if (!(is_usable(0) && is_usable(1))) {
        exchange();
      }
    }
    for (const std::size_t side : {0U, 1U}) {
      sources_[side] = is_usable(side) ? sources_[side] : dense_[side];
    }
  }

  NodeFacts& facts_;
  const Node& dot_;
  Fusion fusion_;
  std::array<std::size_t, 4> groups_{};
  std::array<Source, 2> dense_{};
  std::array<Source, 2> sources_{};
};

View rows_in_place(NodeFacts& facts, Value value) {
  const Shape& shape = facts.graph[value].shape;
  const Source dense{value, Strides::dense(shape)};
  Source source = dense;
  follow(facts.graph, shape, source, false);
  source.at.steps.back() = shape.back() == 1 ? 1 : source.at.steps.back();
  return (runs_forward(source.at) && source.at.steps.back() == 1 ? source : dense).stored(facts);
}

Expression score_of(NodeFacts& facts, Value step, const Node& node, const AttentionForm& form) {
  const std::span extras = std::span(node.operands).subspan(3, (form.has_bias ? 1U : 0U) + (form.has_mask ? 1U : 0U));
  Fusion fusion = extras.empty() ? Fusion{} : fuse_operands(facts, step, extras);
  std::vector<Instruction>& code = fusion.expression.code;
  const auto add = [&code](Instruction instruction) {
    code.push_back(instruction);
    return static_cast<std::uint32_t>(code.size() - 1);
  };
  const auto constant = [&](double value) { return add({.bits = bits_of(DataType::kF32, value)}); };
  const auto apply = [&](ScalarOp op, std::array<std::uint32_t, 3> operands) {
    return add({.kind = Instruction::Kind::kApply, .op = op, .operands = operands});
  };
  std::uint32_t score = add({.kind = Instruction::Kind::kProduct});
  if (form.soft_cap != 0) {
    score = apply(ScalarOp::kTanh, {apply(ScalarOp::kMul, {score, constant(1.0 / form.soft_cap)})});
    score = apply(ScalarOp::kMul, {score, constant(form.soft_cap)});
  }
  if (form.has_bias) {
    const std::uint32_t bias = fusion.results.front();
    score =
        apply(ScalarOp::kAdd, {score, code[bias].type == DataType::kF32 ? bias : apply(ScalarOp::kConvert, {bias})});
  }
  if (form.has_mask) {
    apply(ScalarOp::kSelect, {fusion.results.back(), score, constant(form.masked_score)});
  }
  return std::move(fusion.expression);
}

std::uint64_t visible_scores(const AttentionForm& form, std::uint64_t queries) {
  if (!form.causal) {
    return queries * form.keys;
  }
  std::uint64_t scores = 0;
  for (std::uint64_t query = 0; query < queries; ++query) {
    const std::uint64_t end = query + *form.causal + 1;
    const std::uint64_t start = end - std::min(end, form.window.value_or(end));
    scores += std::min(end, form.keys) - std::min(start, form.keys);
  }
  return scores;
}

Step attention_step(NodeFacts& facts, Value step, const Fusion& fusion, View out) {
  const Node& node = facts.graph[*fusion.product];
  const AttentionForm& form = facts.graph.attentions[node.index];
  const Shape& q = facts.graph[node.operands[0]].shape;
  out.strides = *compose(node.shape, Strides::dense(node.shape), fusion.shape, fusion.out).strides;
  out.strides.steps.back() = 1;
  AttentionStep attention{q[0], q[1], q[2], q[3], q[4], node.shape.back(), form, score_of(facts, step, node, form)};
  attention.q = rows_in_place(facts, node.operands[0]);
  attention.k = rows_in_place(facts, node.operands[1]);
  attention.v = rows_in_place(facts, node.operands[2]);
  attention.out = std::move(out);
  if (form.page_size > 0) {
    attention.page_table =
        View{facts.store(node.operands.back()), Strides::dense(facts.graph[node.operands.back()].shape)};
  }
  const std::uint64_t flops = 2 * q[0] * q[1] * q[2] * visible_scores(form, q[3]) * (q[4] + node.shape.back());
  return {.work = std::move(attention), .flops = flops};
}

/// The part of a kGather or a kScatter that each shift moves.
View part_of(const Node& node, BufferId buffer, Shape& shape) {
  View view{buffer, node.strides};
  shape.erase(shape.begin());
  std::array groups{shape.size()};
  coalesce(shape, groups, std::array{&view.strides});
  return view;
}

Step indexed_step(NodeFacts& facts, const Node& node, BufferId own) {
  const Cell shifts{facts.store(node.operands.back())};
  Shape shape = node.kind == NodeKind::kGather ? node.shape : facts.graph[node.operands[1]].shape;
  const std::uint64_t count = shape[0];
  if (node.kind == NodeKind::kGather) {
    View source = part_of(node, facts.store(node.operands[0]), shape);
    return {GatherStep{count, shape, shifts, node.unit, std::move(source), own}};
  }
  View target = part_of(node, own, shape);
  return {ScatterStep{count, shape, shifts, node.unit, Cell{facts.store(node.operands[1])}, std::move(target),
                      node.combines ? std::optional(node.op) : std::nullopt}};
}

}  // namespace

void label(Step& step, const Graph& graph, const Node& node, std::string_view kind) {
  const auto& [name, line] = graph.labels[node.label];
  step.name = !name.empty() ? name : line > 0 ? fmt::format("{}@{}", kind, line) : std::string(kind);
  step.line = line;
}

Step copy_step(DataType type, std::uint64_t elements, BufferId from, BufferId to) {
  const Expression load{.code = {{.kind = Instruction::Kind::kLoad, .type = type}}, .loads = {{from, {0, {1}}}}};
  return {MapStep{{elements}, 0, load, {to, {0, {1}}}}};
}

Step step_for(NodeFacts& facts, Value value) {
  const Graph& graph = facts.graph;
  const Node& node = graph[value];
  View out{static_cast<BufferId>(value)};
  Step step;
  if (node.kind == NodeKind::kGather || node.kind == NodeKind::kScatter) {
    step = indexed_step(facts, node, out.buffer);
    label(step, graph, node, node.kind == NodeKind::kGather ? "gather" : "scatter");
    return step;
  }
  if (node.kind == NodeKind::kCollective) {
    step.work = CollectiveStep{graph.collectives[node.index], facts.store(node.operands[0]), out.buffer};
    label(step, graph, node, "collective");
    return step;
  }
  const bool updates = node.kind == NodeKind::kUpdate;
  if (updates && node.operands.size() == 3) {
    out.shift = Cell{facts.store(node.operands[2])};
    out.unit = node.unit;
  }
  Fusion fusion = updates ? fuse(facts, value, node.operands[1], node.strides)
                          : fuse(facts, value, value, Strides::dense(node.shape));
  const Node& named = fusion.product ? graph[*fusion.product] : node;
  std::string_view kind = fusion.reduced > 0 ? "reduce" : "fusion";
  if (!fusion.product) {
    kind = fusion.expression.is_plain() ? (fusion.expression.loads.empty() ? "fill" : "copy") : kind;
    step = map_step(std::move(fusion), std::move(out));
  } else if (named.kind == NodeKind::kDot) {
    kind = "product";
    step = ProductLayout(facts, std::move(fusion)).step(std::move(out));
  } else {
    kind = "attention";
    step = attention_step(facts, value, fusion, std::move(out));
  }
  label(step, graph, named, kind);
  return step;
}

}  // namespace systole::compiler
