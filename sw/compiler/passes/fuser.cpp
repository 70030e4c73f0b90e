// Works back from a value through its operands, latest first, so that all of a node's users are settled before it is.
#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <systole/compiler/passes/fuser.hpp>

namespace systole::compiler {
namespace {

/// Up to this many elements, doing work again costs less than another step.
constexpr std::uint64_t kFewElements = 4096;

/// The space that a step runs over. It is refined, and the fusion begun again, until every view fits.
struct Space {
  Shape shape;
  Strides own;  ///< Into the values.
  Strides out;
  std::size_t reduced = 0;
  bool by_rows = false;  ///< The reduced axes are the values' own, as in a softmax.
  bool fixed = false;
  bool greedy = true;

  std::size_t kept() const { return shape.size() - reduced; }
};

/// One node, at one element for each index.
struct Term {
  enum class Role : std::uint8_t { kLoad, kInline, kProduct };

  Value value;
  Strides at;
  bool varies_in_row;  ///< It is wanted at each index of the reduced axes.
  Role role = Role::kLoad;
  std::vector<std::size_t> operands{};
};

struct Demand {
  std::vector<std::size_t> terms;
  std::uint32_t uses = 0;
  bool shared = false;  ///< Through a node that other steps compute too.
};

class FusionAttempt {
 public:
  FusionAttempt(NodeFacts& facts, Value step, Space space)
      : facts_(facts), graph_(facts.graph), step_(step), space_(std::move(space)) {}

  /// Gives the space to try next, if this one does not do.
  std::optional<Space> explore(std::span<const Value> values) {
    for (const Value value : values) {
      results_.push_back(want(value, space_.own, space_.by_rows));
      ++demands_[value].uses;
    }
    while (!demands_.empty() && !next_) {
      const auto entry = demands_.extract(demands_.begin());
      settle(entry.key(), entry.mapped());
    }
    if (!next_ && space_.greedy && loads_ > facts_.options.most_loads) {
      next_ = space_;
      next_->greedy = false;
    }
    return std::move(next_);
  }

  Fusion finish() {
    Fusion fusion{space_.shape, space_.reduced, space_.out};
    std::vector<std::optional<std::uint32_t>> emitted(terms_.size());
    for (const std::size_t term : results_) {
      fusion.results.push_back(emit(term, fusion, emitted));
    }
    Axes order(reduces_ || space_.by_rows ? space_.shape.size() : space_.kept());
    std::iota(order.begin(), order.end(), 0);
    if (product_) {
      fusion.product = terms_[*product_].value;
      order = by_falling_step(terms_[*product_].at);
    }
    fusion.reduced = reduces_ ? fusion.reduced : 0;
    fusion.shape = picked(fusion.shape, order);
    fusion.out.steps = picked(fusion.out.steps, order);
    for (Strides* strides : strides_in(fusion.expression)) {
      strides->steps = picked(strides->steps, order);
    }
    return fusion;
  }

 private:
  std::size_t want(Value value, const Strides& at, bool varies_in_row) {
    Demand& demand = demands_[value];
    for (const std::size_t term : demand.terms) {
      if (terms_[term].at == at) {
        terms_[term].varies_in_row = terms_[term].varies_in_row || varies_in_row;
        return term;
      }
    }
    loads_ += facts_.formula_length(value) ? 0 : 1;
    length_ += facts_.formula_length(value).value_or(1);
    demand.terms.push_back(terms_.size());
    terms_.push_back({value, at, varies_in_row});
    return demand.terms.back();
  }

  /// Computes the node here, from its operands at those places.
  void take(Value value, const Demand& demand, const std::vector<Strides>& places, bool alone) {
    const Node& node = graph_[value];
    for (std::size_t i = 0; i < places.size(); ++i) {
      const std::size_t term = demand.terms[i];
      terms_[term].role = Term::Role::kInline;
      loads_ -= facts_.formula_length(value) ? 0 : 1;
      length_ -= facts_.formula_length(value).value_or(1) - (node.kind == NodeKind::kView ? 0 : 1);
      for (const Value operand : node.operands) {
        const std::size_t made = want(operand, places[i], terms_[term].varies_in_row || node.kind == NodeKind::kReduce);
        terms_[term].operands.push_back(made);
      }
    }
    for (const Value operand : node.operands) {
      ++demands_[operand].uses;
      demands_[operand].shared = demands_[operand].shared || !alone;
    }
  }

  std::vector<Strides> places_of(const Demand& demand) const {
    std::vector<Strides> places;
    places.reserve(demand.terms.size());
    for (const std::size_t term : demand.terms) {
      places.push_back(terms_[term].at);
    }
    return places;
  }

  void settle(Value value, const Demand& demand) {
    const Node& node = graph_[value];
    const bool alone = value == step_ || (!demand.shared && demand.uses == facts_.uses(value) &&
                                          !facts_.is_stored(value) && facts_.run_together(value, step_));
    const bool may_fuse = value == step_ || (alone && facts_.options.fusion && space_.greedy);
    if (node.kind == NodeKind::kView) {
      settle_view(value, demand, alone);
    } else if (node.kind == NodeKind::kMap) {
      if (value == step_ || facts_.formula_length(value) || (widens(node) && facts_.options.fusion) ||
          (may_fuse && !repeats_work(node, demand) && has_room(node, demand))) {
        take(value, demand, places_of(demand), alone);
        maps_.push_back(value);
      }
    } else if (facts_.formula_length(value)) {
      take(value, demand, places_of(demand), alone);
    } else if (node.kind == NodeKind::kReduce && may_fuse && !product_ && !space_.fixed) {
      settle_reduction(value, demand);
    } else if ((node.kind == NodeKind::kDot || node.kind == NodeKind::kAttention) && may_fuse && !product_ &&
               !space_.fixed && space_.reduced == 0 && demand.terms.size() == 1) {
      settle_product(value, demand.terms[0]);
    }
  }

  bool widens(const Node& node) const {
    return node.op == ScalarOp::kConvert && hal::size_of(graph_[node.operands[0]].type) < hal::size_of(node.type);
  }

  /// A value that is the same all along a row is computed once for the row.
  bool repeats_work(const Node& node, const Demand& demand) const {
    const std::size_t row_axes = std::max<std::size_t>(space_.reduced, 1);
    std::uint64_t evaluations = 0;
    for (const std::size_t term : demand.terms) {
      const auto& steps = terms_[term].at.steps;
      const auto row = steps.end() - static_cast<std::ptrdiff_t>(row_axes);
      const bool once = std::all_of(row, steps.end(), [](std::int64_t step) { return step == 0; });
      evaluations += elements_between(space_.shape, 0, steps.size() - (once ? row_axes : 0));
    }
    return evaluations > std::max(2 * element_count(node.shape), kFewElements);
  }

  bool has_room(const Node& node, const Demand& demand) const {
    std::size_t loads = loads_;
    std::size_t length = length_;
    for (const std::size_t term : demand.terms) {
      for (const Value operand : node.operands) {
        const auto known = demands_.find(operand);
        const auto same = [&](std::size_t other) { return terms_[other].at == terms_[term].at; };
        if (known == demands_.end() || std::ranges::none_of(known->second.terms, same)) {
          loads += facts_.formula_length(operand) ? 0 : 1;
          length += facts_.formula_length(operand).value_or(1);
        }
      }
    }
    return loads <= facts_.options.most_loads + demand.terms.size() && length <= facts_.options.most_instructions;
  }

  /// Asks for a split, if that may help.
  std::optional<Strides> accepted(Composed composed) {
    if (composed.split && !space_.fixed && !next_) {
      next_ = space_;
      next_->reduced += composed.split->axis >= space_.kept() ? 1 : 0;
      composed.split->apply(next_->shape);
      composed.split->apply(next_->own);
      composed.split->apply(next_->out);
    }
    return std::move(composed.strides);
  }

  void settle_view(Value value, const Demand& demand, bool alone) {
    const Node& node = graph_[value];
    std::vector<Strides> places;
    for (const std::size_t term : demand.terms) {
      auto place = accepted(compose(space_.shape, terms_[term].at, node.shape, node.strides));
      if (!place) {
        loads_ += facts_.formula_length(value) ? demand.terms.size() : 0;
        return;
      }
      places.push_back(std::move(*place));
    }
    if (is_fixed_view(node)) {
      take(value, demand, places, alone);
      return;
    }
    for (std::size_t i = 0; i < places.size(); ++i) {
      terms_[demand.terms[i]].role = Term::Role::kInline;
      terms_[demand.terms[i]].at = std::move(places[i]);
    }
  }

  /// Whether it differs from each index of the first axes to the next, and not at all along the others.
  bool varies_only_before(const Strides& at, std::size_t axes) const {
    for (std::size_t axis = 0; axis < space_.shape.size(); ++axis) {
      if (space_.shape[axis] > 1 && (at.steps[axis] != 0) != (axis < axes)) {
        return false;
      }
    }
    return true;
  }

  void start_reducing(const Shape& axes, const Strides& at) {
    const std::uint64_t length = element_count(axes);
    if (varies_only_before(at, space_.shape.size())) {
      next_ = space_;
      next_->reduced = axes.size();
      next_->shape.insert(next_->shape.end(), axes.begin(), axes.end());
      next_->own.steps.resize(next_->shape.size());
      next_->out.steps.resize(next_->shape.size());
    } else if (space_.shape.back() == length && length <= facts_.options.longest_row &&
               varies_only_before(at, space_.shape.size() - 1)) {
      next_ = space_;
      next_->reduced = 1;
      next_->by_rows = true;
    }
  }

  void settle_reduction(Value value, const Demand& demand) {
    const Node& node = graph_[value];
    const Shape& whole = graph_[node.operands[0]].shape;
    Shape axes(whole.end() - node.reduced, whole.end());
    std::erase(axes, 1);
    if (demand.terms.size() > 1) {
      return;
    }
    const Term& term = terms_[demand.terms[0]];
    if (space_.reduced == 0) {
      start_reducing(axes.empty() ? Shape{1} : axes, term.at);
      return;
    }
    const std::uint64_t length = element_count(axes);
    const Shape row(space_.shape.end() - static_cast<std::ptrdiff_t>(space_.reduced), space_.shape.end());
    if (element_count(row) != length || !varies_only_before(term.at, space_.kept()) ||
        (term.varies_in_row && (space_.reduced > 1 || length > facts_.options.longest_row))) {
      return;
    }
    Strides place = term.at;
    place.offset *= static_cast<std::int64_t>(length);
    for (std::int64_t& step : place.steps) {
      step *= static_cast<std::int64_t>(length);
    }
    std::ranges::copy(Strides::dense(row).steps, place.steps.end() - static_cast<std::ptrdiff_t>(space_.reduced));
    take(value, demand, {place}, true);
    reduces_ = true;
  }

  /// The axes longer than 1.
  Axes by_falling_step(const Strides& at) const {
    Axes order;
    for (std::size_t axis = 0; axis < space_.shape.size(); ++axis) {
      if (space_.shape[axis] > 1) {
        order.push_back(axis);
      }
    }
    std::ranges::sort(order, [&](std::size_t x, std::size_t y) { return at.steps[x] > at.steps[y]; });
    return order;
  }

  /// A matrix unit can narrow its sums on the way out, but no more.
  bool only_narrows(const Node& product) const {
    const bool bare = loads_ == 1 && maps_.size() <= 1;
    if (!bare || maps_.empty()) {
      return bare;
    }
    const Node& map = graph_[maps_[0]];
    const bool own_type = product.kind == NodeKind::kDot || map.type == graph_[product.operands[0]].type;
    return map.op == ScalarOp::kConvert && hal::is_float(map.type) && hal::is_float(product.type) && own_type;
  }

  /// Whether a step of that kind can store its results where they are wanted.
  bool can_store(const Node& product, const Strides& at) const {
    const auto& steps = space_.out.steps;
    if (std::ranges::any_of(steps, [](std::int64_t step) { return step < 0; })) {
      return false;
    }
    if (product.kind == NodeKind::kAttention) {
      const Axes order = by_falling_step(at);
      const auto out =
          compose(product.shape, Strides::dense(product.shape), picked(space_.shape, order), {0, picked(steps, order)})
              .strides;
      return out && (out->steps.back() == 1 || product.shape.back() == 1);
    }
    const std::size_t first_n = graph_[product.operands[0]].shape.size() - product.reduced;
    const std::uint64_t m = elements_between(product.shape, product.batch, first_n);
    const auto n = static_cast<std::int64_t>(elements_between(product.shape, first_n, product.shape.size()));
    for (std::size_t axis = 0; axis < steps.size(); ++axis) {
      if (space_.shape[axis] > 1 && steps[axis] == 1 && (at.steps[axis] == 1 || (at.steps[axis] == n && m > 1))) {
        return true;
      }
    }
    return n == 1;
  }

  void settle_product(Value value, std::size_t term) {
    const Node& node = graph_[value];
    const Strides& at = terms_[term].at;
    const Axes order = by_falling_step(at);
    const bool whole = element_count(space_.shape) == element_count(node.shape) &&
                       Strides{at.offset, picked(at.steps, order)}.is_dense(picked(space_.shape, order));
    const bool takes_epilogue = node.kind == NodeKind::kDot && facts_.options.epilogues;
    if (whole && (takes_epilogue || only_narrows(node)) &&
        accepted(compose_by_axis(space_.shape, at, node.shape, Strides::dense(node.shape))) && can_store(node, at)) {
      terms_[term].role = Term::Role::kProduct;
      product_ = term;
      --loads_;
    }
  }

  static Instruction load(Expression& expression, DataType type, View view) {
    expression.loads.push_back(std::move(view));
    return {.kind = Instruction::Kind::kLoad,
            .type = type,
            .index = static_cast<std::uint32_t>(expression.loads.size() - 1)};
  }

  Instruction leaf(const Term& term, Expression& expression) {
    const Node& node = graph_[term.value];
    if (term.role == Term::Role::kProduct) {
      return {.kind = Instruction::Kind::kProduct, .type = node.type};
    }
    if (term.role == Term::Role::kLoad) {
      return load(expression, node.type, {facts_.store(term.value), term.at});
    }
    if (node.kind == NodeKind::kView) {
      const BufferId source = facts_.store(node.operands[0]);
      return load(expression, node.type, {source, term.at, Cell{facts_.store(node.operands[1])}, node.unit});
    }
    if (node.kind == NodeKind::kIota) {
      expression.indices.push_back(term.at);
      return {.kind = Instruction::Kind::kIndex,
              .type = node.type,
              .index = static_cast<std::uint32_t>(expression.indices.size() - 1)};
    }
    return {.kind = node.kind == NodeKind::kRank ? Instruction::Kind::kRank : Instruction::Kind::kConstant,
            .type = node.type,
            .bits = node.bits};
  }

  std::uint32_t emit(std::size_t index, Fusion& fusion, std::vector<std::optional<std::uint32_t>>& emitted) {
    while (graph_[terms_[index].value].kind == NodeKind::kView && !terms_[index].operands.empty()) {
      index = terms_[index].operands[0];
    }
    if (emitted[index]) {
      return *emitted[index];
    }
    const Term& term = terms_[index];
    const Node& node = graph_[term.value];
    Instruction instruction{
        .kind = node.kind == NodeKind::kReduce ? Instruction::Kind::kReduce : Instruction::Kind::kApply,
        .type = node.type,
        .op = node.op};
    for (std::size_t i = 0; i < term.operands.size(); ++i) {
      instruction.operands[i] = emit(term.operands[i], fusion, emitted);
    }
    fusion.flops += node.is_product && !term.operands.empty() ? node.flops_of(element_count(space_.shape)) : 0;
    std::vector<Instruction>& code = fusion.expression.code;
    code.push_back(term.operands.empty() ? leaf(term, fusion.expression) : instruction);
    return *(emitted[index] = static_cast<std::uint32_t>(code.size() - 1));
  }

  NodeFacts& facts_;
  const Graph& graph_;
  Value step_;
  Space space_;
  std::optional<Space> next_;
  std::vector<Term> terms_;
  std::map<Value, Demand, std::greater<>> demands_;
  std::vector<std::size_t> results_;
  Values maps_;
  std::optional<std::size_t> product_;
  bool reduces_ = false;
  std::size_t loads_ = 0;   ///< If no more were taken in.
  std::size_t length_ = 0;  ///< Likewise, in instructions.
};

Fusion fuse_over(NodeFacts& facts, Value step, std::span<const Value> values, Space space) {
  for (;;) {
    FusionAttempt attempt(facts, step, std::move(space));
    std::optional<Space> next = attempt.explore(values);
    if (!next) {
      return attempt.finish();
    }
    space = std::move(*next);
  }
}

/// Dense, but with the step 0 along axes of size 1, as composing leaves it.
Strides each_element(const Shape& shape) {
  Strides strides = Strides::dense(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    strides.steps[axis] = shape[axis] == 1 ? 0 : strides.steps[axis];
  }
  return strides;
}

}  // namespace

Fusion fuse(NodeFacts& facts, Value step, Value value, const Strides& out) {
  Space space{{}, {}, {out.offset, {}}};
  const Shape& shape = facts.graph[value].shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) {
      space.shape.push_back(shape[axis]);
      space.out.steps.push_back(out.steps[axis]);
    }
  }
  if (space.shape.empty()) {
    space.shape = {1};
    space.out.steps = {0};
  }
  space.own = each_element(space.shape);
  return fuse_over(facts, step, {&value, 1}, std::move(space));
}

Fusion fuse_operands(NodeFacts& facts, Value step, std::span<const Value> values) {
  const Shape& shape = facts.graph[values[0]].shape;
  return fuse_over(facts, step, values, {shape, each_element(shape), each_element(shape), 0, false, true});
}

std::vector<Strides*> strides_in(Expression& expression) {
  std::vector<Strides*> all;
  all.reserve(expression.loads.size() + expression.indices.size());
  for (View& view : expression.loads) {
    all.push_back(&view.strides);
  }
  for (Strides& strides : expression.indices) {
    all.push_back(&strides);
  }
  return all;
}

}  // namespace systole::compiler
