// Recognises attention, however its axes are laid out, by following one index from the second product back to the
// first.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <systole/compiler/graph/access.hpp>
#include <systole/compiler/passes/rewrite.hpp>

namespace systole::compiler {
namespace {

/// The element of a value that each index of the space reads.
struct Traced {
  Value value{};
  Strides at{};

  bool operator==(const Traced&) const = default;
};

/// What the scores go through between the two products.
struct ScoreChain {
  AttentionForm form{};
  std::optional<Traced> bias{};
  std::optional<Traced> mask{};
  bool bias_subtracts = false;
  bool mask_hides = false;
  Traced q{};
  Traced k{};
  std::set<Value> inner{};  ///< The nodes that hold scores or their sums.
};

/// The space's axes are the second product's own, then the keys, then the first product's summed axis.
class AttentionMatcher {
 public:
  /// With a divisor, over the product's axes, the weights are not yet divided by their sum.
  AttentionMatcher(const Rewriting& rewriting, Value dot, std::size_t side, std::optional<Traced> divisor)
      : rewriting_(rewriting),
        graph_(rewriting.old),
        dot_(dot),
        side_(side),
        space_(graph_[dot].shape),
        divisor_(std::move(divisor)) {
    const Node& node = graph_[dot];
    const Shape& a = graph_[node.operands[0]].shape;
    const std::size_t first_n = a.size() - 1;
    space_.insert(space_.end(), {a.back(), 1});
    if (divisor_) {
      divisor_->at.steps.resize(space_.size());
    }
    for (const std::size_t operand : {0U, 1U}) {
      const Strides dense = Strides::dense(graph_[node.operands[operand]].shape);
      Strides& at = (operands_[operand] = {node.operands[operand], {0, std::vector<std::int64_t>(space_.size())}}).at;
      std::copy_n(dense.steps.begin(), operand == 0 ? first_n : node.batch, at.steps.begin());
      if (operand == 1) {
        std::copy(dense.steps.begin() + node.batch + 1, dense.steps.end(),
                  at.steps.begin() + static_cast<std::ptrdiff_t>(first_n));
      }
      at.steps[key_axis()] = dense.steps[operand == 0 ? first_n : node.batch];
    }
  }

  std::optional<Value> replacement(std::uint64_t widest_head) {
    for (;;) {
      split_.reset();
      space_.back() = 1;
      ScoreChain chain;
      const bool found = softmax(operands_[side_], chain);
      const Traced v = found ? past_views(operands_[1 - side_]) : Traced{};
      if (!split_) {
        return found && space_.back() <= widest_head && is_private(chain.inner) ? build(chain, v) : std::nullopt;
      }
      split_->apply(space_);
      split_->apply(operands_[0].at);
      split_->apply(operands_[1].at);
      if (divisor_) {
        split_->apply(divisor_->at);
      }
    }
  }

 private:
  std::size_t key_axis() const { return space_.size() - 2; }

  std::optional<Strides> composed(const Strides& at, const Shape& shape, const Strides& layout) {
    Composed result = compose(space_, at, shape, layout);
    if (result.split && result.split->axis < key_axis()) {
      split_ = split_.value_or(*result.split);
    }
    return std::move(result.strides);
  }

  /// With `inner`, also past conversions between floats, and notes what it passes.
  Traced past_views(Traced x, std::set<Value>* inner = nullptr) {
    for (;; x.value = graph_[x.value].operands[0]) {
      const Node& node = graph_[x.value];
      if (inner != nullptr) {
        inner->insert(x.value);
      }
      if (auto at = is_fixed_view(node) ? composed(x.at, node.shape, node.strides) : std::nullopt) {
        x.at = std::move(*at);
      } else if (inner == nullptr || !is(x, ScalarOp::kConvert) || !hal::is_float(graph_[node.operands[0]].type)) {
        return x;
      }
    }
  }

  bool is(const Traced& x, ScalarOp op) const {
    return graph_[x.value].kind == NodeKind::kMap && graph_[x.value].op == op;
  }
  Traced operand(const Traced& x, std::size_t index) const { return {graph_[x.value].operands[index], x.at}; }
  std::optional<double> constant(const Traced& x) const { return rewriting_.builder.known(rewriting_(x.value)); }

  /// Of `op`(y, a reduction of y over the keys), gives y.
  std::optional<Traced> normalised(Traced x, ScalarOp op, ScalarOp reduction, std::set<Value>& inner) {
    x = past_views(x, &inner);
    return is(x, op) ? reduced_in(operand(x, 0), operand(x, 1), reduction, inner) : std::nullopt;
  }

  /// Gives y past its views, if `row` is that reduction of it over the keys.
  std::optional<Traced> reduced_in(Traced y, Traced row, ScalarOp reduction, std::set<Value>& inner) {
    y = past_views(y, &inner);
    row = past_views(row, &inner);
    const Node& node = graph_[row.value];
    const std::uint64_t keys = space_[key_axis()];
    if (node.kind != NodeKind::kReduce || node.op != reduction || row.at.steps[key_axis()] != 0 ||
        element_count(graph_[node.operands[0]].shape) != element_count(node.shape) * keys) {
      return std::nullopt;
    }
    row.at.offset *= static_cast<std::int64_t>(keys);
    for (std::int64_t& step : row.at.steps) {
      step *= static_cast<std::int64_t>(keys);
    }
    row.at.steps[key_axis()] = 1;
    const Traced reduced = past_views(operand(row, 0), &inner);
    return reduced.value == y.value && tidy(reduced.at) == tidy(y.at) ? std::optional(y) : std::nullopt;
  }

  Strides tidy(Strides at) const {
    for (std::size_t axis = 0; axis < space_.size(); ++axis) {
      at.steps[axis] = space_[axis] == 1 ? 0 : at.steps[axis];
    }
    return at;
  }

  bool softmax(const Traced& weights, ScoreChain& chain) {
    const auto powers = divisor_ ? reduced_in(weights, *divisor_, ScalarOp::kAdd, chain.inner)
                                 : normalised(weights, ScalarOp::kDiv, ScalarOp::kAdd, chain.inner);
    if (!powers || !is(*powers, ScalarOp::kExp)) {
      return false;
    }
    const auto raw = normalised(operand(*powers, 0), ScalarOp::kSub, ScalarOp::kMax, chain.inner);
    return raw && scores(*raw, chain, 0);
  }

  /// `form.scale` holds the product of the factors met so far.
  bool scores(Traced x, ScoreChain& chain, unsigned depth) {
    constexpr unsigned kLongestChain = 8;
    x = past_views(x, &chain.inner);
    const Node& node = graph_[x.value];
    if (node.kind == NodeKind::kDot) {
      return first_product(x, chain);
    }
    if (node.kind != NodeKind::kMap || depth == kLongestChain) {
      return false;
    }
    for (std::size_t side = node.op == ScalarOp::kSelect ? 1 : 0; side < node.operands.size(); ++side) {
      if (ScoreChain tried = chain; take(x, side, tried) && scores(operand(x, side), tried, depth + 1)) {
        chain = std::move(tried);
        return true;
      }
    }
    return false;
  }

  /// Adds an operation to the chain, supposing that the scores are its operand `side`.
  bool take(const Traced& x, std::size_t side, ScoreChain& chain) const {
    AttentionForm& form = chain.form;
    const ScalarOp op = graph_[x.value].op;
    const bool capped = form.soft_cap != 0;
    if (op == ScalarOp::kTanh) {
      form.soft_cap = form.scale;
      return !capped && form.scale != 0;
    }
    if (arity_of(op) == 1) {
      return false;
    }
    const Traced other = operand(x, op == ScalarOp::kSelect ? 3 - side : 1 - side);
    const auto number = static_cast<float>(constant(other).value_or(0));
    if (op == ScalarOp::kMul || (op == ScalarOp::kDiv && side == 0)) {
      form.scale = op == ScalarOp::kMul ? form.scale * number : form.scale / number;
      return number != 0;
    }
    if (capped || chain.bias) {
      return false;
    }
    if (op == ScalarOp::kAdd || (op == ScalarOp::kSub && side == 0)) {
      chain.bias = other;
      chain.bias_subtracts = op == ScalarOp::kSub;
      return form.scale == 1;
    }
    if (op != ScalarOp::kSelect || chain.mask || !constant(other)) {
      return false;
    }
    chain.mask = operand(x, 0);
    chain.mask_hides = side == 2;
    form.masked_score = number * form.scale;
    return true;
  }

  bool first_product(const Traced& x, ScoreChain& chain) {
    const Node& node = graph_[x.value];
    if (node.reduced != 1 || !hal::is_float(node.type)) {
      return false;
    }
    const Shape& a = graph_[node.operands[0]].shape;
    Strides left = Strides::dense(a);
    left.steps.pop_back();
    left.steps.resize(node.shape.size());
    Strides right = Strides::dense(graph_[node.operands[1]].shape);
    const std::int64_t summed_step = right.steps[node.batch];
    right.steps.erase(right.steps.begin() + node.batch);
    right.steps.insert(right.steps.begin() + node.batch, a.size() - 1 - node.batch, 0);
    auto in_left = composed(x.at, node.shape, left);
    auto in_right = composed(x.at, node.shape, right);
    if (!in_left || !in_right) {
      return false;
    }
    space_.back() = a.back();
    in_left->steps.back() = 1;
    in_right->steps.back() = summed_step;
    chain.q = past_views({node.operands[0], *in_left});
    chain.k = past_views({node.operands[1], *in_right});
    if (chain.q.at.steps[key_axis()] != 0) {
      std::swap(chain.q, chain.k);
    }
    return chain.q.at.steps[key_axis()] == 0;
  }

  bool is_private(const std::set<Value>& inner) const {
    std::map<Value, std::uint32_t> uses{{operands_[side_].value, 1}};
    if (divisor_) {
      ++uses[divisor_->value];
    }
    for (const Value value : inner) {
      for (const Value used : graph_[value].operands) {
        ++uses[used];
      }
    }
    return std::ranges::all_of(inner, [&](Value value) { return uses[value] == rewriting_.uses[index_of(value)]; });
  }

  /// An integer as a linear function of the index.
  std::optional<Strides> linear(Traced x, unsigned depth = 0) {
    x = past_views(x);
    const Node& node = graph_[x.value];
    if (node.type != DataType::kI32 || depth > 4) {
      return std::nullopt;
    }
    if (const auto number = constant(x)) {
      return Strides{static_cast<std::int64_t>(*number), std::vector<std::int64_t>(space_.size())};
    }
    if (is(x, ScalarOp::kAdd) || is(x, ScalarOp::kSub)) {
      return combined(operand(x, 0), operand(x, 1), node.op == ScalarOp::kAdd ? 1 : -1, depth + 1);
    }
    return node.kind == NodeKind::kIota ? std::optional(x.at) : std::nullopt;
  }

  std::optional<Strides> combined(const Traced& x, const Traced& y, std::int64_t sign, unsigned depth) {
    auto sum = linear(x, depth);
    const auto term = linear(y, depth);
    if (!sum || !term) {
      return std::nullopt;
    }
    sum->offset += sign * term->offset;
    for (std::size_t axis = 0; axis < space_.size(); ++axis) {
      sum->steps[axis] += sign * term->steps[axis];
    }
    return tidy(*sum);
  }

  /// Adds linear functions of the index, none of which is negative just where "x is not 0" is `wanted`, if it can.
  bool add_margins(Traced x, bool wanted, std::vector<Strides>& margins, unsigned depth = 0) {
    constexpr unsigned kDeepest = 8;
    x = past_views(x);
    const Node& node = graph_[x.value];
    if (const auto number = constant(x)) {
      return (*number != 0) == wanted;
    }
    if (node.kind != NodeKind::kMap || depth == kDeepest) {
      return false;
    }
    const auto add = [&](std::size_t index, bool value) {
      return add_margins(operand(x, index), value, margins, depth + 1);
    };
    const auto known = [&](std::size_t index) { return constant(operand(x, index)); };
    switch (node.op) {
      case ScalarOp::kLt:
      case ScalarOp::kLe:
        if (auto margin = combined(operand(x, wanted ? 1 : 0), operand(x, wanted ? 0 : 1), -1, 0)) {
          margin->offset -= (node.op == ScalarOp::kLt) == wanted ? 1 : 0;
          margins.push_back(std::move(*margin));
          return true;
        }
        return false;
      case ScalarOp::kAnd:
      case ScalarOp::kOr:
        return node.type == DataType::kBool && (node.op == ScalarOp::kAnd) == wanted && add(0, wanted) &&
               add(1, wanted);
      case ScalarOp::kXor:
        return node.type == DataType::kBool && known(1) == 1 && add(0, !wanted);
      case ScalarOp::kEq:
      case ScalarOp::kNe:
        return known(1) == 0 && add(0, wanted == (node.op == ScalarOp::kNe));
      case ScalarOp::kConvert:
        return (node.type == DataType::kBool || graph_[node.operands[0]].type == DataType::kBool) && add(0, wanted);
      case ScalarOp::kSelect:
        for (const std::size_t side : {1U, 2U}) {
          if (const auto other = known(3 - side); other && (*other != 0) != wanted) {
            return add(0, side == 1) && add(side, wanted);
          }
        }
        return false;
      default:
        return false;
    }
  }

  /// Turns a mask that is key <= query + c, perhaps with key >= query - d, into the form's `causal` and `window`, and
  /// gives the queries' axis. Each query must see a key, since one that sees none takes the mean of all.
  std::optional<std::size_t> take_causal_mask(ScoreChain& chain) {
    constexpr float kWeightless = -3e4F;
    std::vector<Strides> margins;
    if (chain.form.masked_score > kWeightless || !add_margins(*chain.mask, !chain.mask_hides, margins)) {
      return std::nullopt;
    }
    std::optional<std::size_t> axis;
    std::optional<std::int64_t> ahead;
    std::optional<std::int64_t> behind;
    for (const Strides& margin : margins) {
      const std::int64_t sign = margin.steps[key_axis()];
      const auto own = static_cast<std::size_t>(std::ranges::find(margin.steps, -sign) - margin.steps.begin());
      if (std::abs(sign) != 1 || own >= key_axis() || own != axis.value_or(own) || chain.k.at.steps[own] != 0 ||
          std::ranges::count(margin.steps, 0) + 2 != std::ssize(space_)) {
        return std::nullopt;
      }
      axis = own;
      std::optional<std::int64_t>& reach = sign < 0 ? ahead : behind;
      reach = std::min(margin.offset, reach.value_or(margin.offset));
    }
    if (!axis || !ahead || *ahead < 0) {
      return std::nullopt;
    }
    if (const auto queries = static_cast<std::int64_t>(space_[*axis]); behind && *behind < queries - 1) {
      if (*ahead + *behind < 0 || queries - *behind > static_cast<std::int64_t>(space_[key_axis()])) {
        return std::nullopt;
      }
      chain.form.window = static_cast<std::uint64_t>(*ahead + *behind + 1);
    }
    chain.form.causal = static_cast<std::uint64_t>(*ahead);
    chain.mask.reset();
    return axis;
  }

  /// Those axes of x, as a tensor of that shape.
  Value laid_out(const Traced& x, const Axes& axes, const Shape& shape) const {
    Builder& builder = rewriting_.builder;
    const Strides strides{x.at.offset, picked(x.at.steps, axes)};
    return builder.reshape(builder.view(rewriting_(x.value), picked(space_, axes), strides), shape);
  }

  std::optional<Value> build(ScoreChain& chain, const Traced& v) {
    const std::optional<std::size_t> causal_axis = chain.mask ? take_causal_mask(chain) : std::nullopt;
    Axes heads;
    Axes queries;
    Axes values;
    for (std::size_t axis = 0; axis < key_axis(); ++axis) {
      const bool own_keys = chain.k.at.steps[axis] != 0 || v.at.steps[axis] != 0;
      if (space_[axis] > 1) {
        (operands_[side_].at.steps[axis] == 0 ? values : own_keys ? heads : queries).push_back(axis);
      }
    }
    if (causal_axis && std::erase(queries, *causal_axis) == 0) {
      return std::nullopt;
    }
    if (causal_axis) {
      queries.push_back(*causal_axis);
    }
    const auto last = [this](const Axes& axes) { return axes.empty() ? 1 : space_[axes.back()]; };
    const auto all = [this](const Axes& axes) { return element_count(picked(space_, axes)); };
    const auto joined = [](Axes first, const Axes& second) {
      first.insert(first.end(), second.begin(), second.end());
      return first;
    };
    const std::uint64_t batch = all(heads) / last(heads);
    const std::uint64_t keys = space_[key_axis()];
    const Axes rows = joined(heads, queries);
    Shape by_query{batch, last(heads), all(queries) / last(queries), last(queries), space_.back()};
    Builder& builder = rewriting_.builder;
    Values operands{
        laid_out(chain.q, joined(rows, {key_axis() + 1}), by_query),
        laid_out(chain.k, joined(heads, {key_axis(), key_axis() + 1}), {batch, last(heads), keys, space_.back()}),
        laid_out(v, joined(joined(heads, {key_axis()}), values), {batch, last(heads), keys, all(values)})};
    if (builder.type(operands[0]) != builder.type(operands[2])) {
      std::ranges::transform(operands, operands.begin(), [&](Value x) { return builder.convert(x, DataType::kF32); });
    }
    by_query.back() = keys;
    if (chain.bias) {
      const Value bias = builder.convert(laid_out(*chain.bias, joined(rows, {key_axis()}), by_query), DataType::kF32);
      operands.push_back(chain.bias_subtracts ? builder.map(ScalarOp::kNeg, {bias}) : bias);
    }
    if (chain.mask) {
      const Value mask = laid_out(*chain.mask, joined(rows, {key_axis()}), by_query);
      operands.push_back(builder.map(ScalarOp::kXor, {mask, builder.splat(DataType::kBool, chain.mask_hides ? 1 : 0)}));
    }
    chain.form.has_bias = chain.bias.has_value();
    chain.form.has_mask = chain.mask.has_value();
    return in_products_order(builder.attention(chain.form, operands), joined(rows, values));
  }

  Value in_products_order(Value attention, const Axes& axes) const {
    const Shape own(space_.begin(), space_.end() - 2);
    const Strides dense = Strides::dense(picked(space_, axes));
    Strides strides{0, std::vector<std::int64_t>(own.size())};
    for (std::size_t i = 0; i < axes.size(); ++i) {
      strides.steps[axes[i]] = dense.steps[i];
    }
    return rewriting_.builder.reshape(rewriting_.builder.view(attention, own, strides), graph_[dot_].shape);
  }

  const Rewriting& rewriting_;
  const Graph& graph_;
  Value dot_;
  std::size_t side_;  ///< Of the product, where the weights are.
  Shape space_;
  std::array<Traced, 2> operands_;
  std::optional<Traced> divisor_;
  std::optional<Split> split_;
};

std::optional<Value> attention_for(const Rewriting& rewriting, Value dot, const std::optional<Traced>& divisor,
                                   std::uint64_t widest_head) {
  if (rewriting.old[dot].reduced != 1 || !hal::is_float(rewriting.old[dot].type)) {
    return std::nullopt;
  }
  const auto found = AttentionMatcher(rewriting, dot, 0, divisor).replacement(widest_head);
  return found ? found : AttentionMatcher(rewriting, dot, 1, divisor).replacement(widest_head);
}

/// If a view only transposes or reshapes its source, where in the view each element of the source lies.
std::optional<Strides> undone(const Node& view, const Shape& source) {
  Strides back = Strides::dense(source);
  if (!is_fixed_view(view) || view.strides.offset != 0 || element_count(view.shape) != element_count(source)) {
    return std::nullopt;
  }
  if (view.strides.is_dense(view.shape)) {
    return back;
  }
  const Strides dense = Strides::dense(view.shape);
  for (std::size_t axis = 0; axis < source.size(); ++axis) {
    std::size_t own = 0;
    while (own < view.shape.size() &&
           (view.shape[own] != source[axis] || view.strides.steps[own] != back.steps[axis])) {
      ++own;
    }
    if (own == view.shape.size() && source[axis] > 1) {
      return std::nullopt;
    }
    back.steps[axis] = source[axis] > 1 ? dense.steps[own] : 0;
  }
  return back;
}

}  // namespace

std::optional<Value> as_attention(const Rewriting& rewriting, Value dot, std::uint64_t widest_head) {
  return attention_for(rewriting, dot, std::nullopt, widest_head);
}

std::optional<Value> as_attention_divided_late(const Rewriting& rewriting, const Node& quotient,
                                               std::uint64_t widest_head) {
  const Graph& graph = rewriting.old;
  const Node* view = nullptr;
  Value sums = quotient.operands[0];
  for (;; sums = graph[sums].operands[0]) {
    const Node& node = graph[sums];
    if (rewriting.uses[index_of(sums)] != 1 || !hal::is_float(node.type)) {
      return std::nullopt;
    }
    if (node.kind == NodeKind::kView && view == nullptr) {
      view = &node;
    } else if (node.kind != NodeKind::kMap || node.op != ScalarOp::kConvert) {
      break;
    }
  }
  const Shape& shape = graph[sums].shape;
  const std::optional<Strides> at = view != nullptr ? undone(*view, shape) : Strides::dense(shape);
  if (graph[sums].kind != NodeKind::kDot || !at) {
    return std::nullopt;
  }
  const auto found = attention_for(rewriting, sums, Traced{quotient.operands[1], *at}, widest_head);
  if (!found) {
    return std::nullopt;
  }
  const Value narrow = rewriting.builder.convert(*found, quotient.type);
  return view != nullptr ? rewriting.builder.view(narrow, view->shape, view->strides) : narrow;
}

}  // namespace systole::compiler
