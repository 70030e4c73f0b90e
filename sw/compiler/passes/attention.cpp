// Recognises attention, however its axes are laid out, by following one index from the second product back to the
// first.
#include <algorithm>
#include <map>
#include <set>
#include <systole/compiler/passes/attention_space.hpp>
#include <systole/compiler/passes/causal_mask.hpp>
#include <systole/compiler/passes/rewrite.hpp>

namespace systole::compiler {
namespace {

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

class AttentionMatcher : AttentionSpace {
 public:
  /// With a divisor, over the product's axes, the weights are not yet divided by their sum.
  AttentionMatcher(const Rewriting& rewriting, Value dot, std::size_t side, std::optional<Traced> divisor)
      : AttentionSpace(rewriting, dot), dot_(dot), side_(side), divisor_(std::move(divisor)) {
    const Node& node = graph_[dot];
    const Shape& a = graph_[node.operands[0]].shape;
    const std::size_t first_n = a.size() - 1;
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

  /// Turns a mask into the form's `causal` and `window`, if it can, and gives the queries' axis.
  std::optional<std::size_t> take_causal_mask(ScoreChain& chain) {
    constexpr float kWeightless = -3e4F;
    const std::optional<CausalMask> found =
        chain.form.masked_score > kWeightless ? std::nullopt : as_causal_mask(*this, *chain.mask, !chain.mask_hides);
    if (!found || chain.k.at.steps[found->query_axis] != 0) {
      return std::nullopt;
    }
    chain.form.causal = found->ahead;
    chain.form.window = found->window;
    chain.mask.reset();
    return found->query_axis;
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
    const std::uint64_t batch = all(heads) / last(heads);
    const std::uint64_t keys = space_[key_axis()];
    const Axes rows = end_to_end(heads, queries);
    Shape by_query{batch, last(heads), all(queries) / last(queries), last(queries), space_.back()};
    Builder& builder = rewriting_.builder;
    Values operands{
        laid_out(chain.q, end_to_end(rows, {key_axis() + 1}), by_query),
        laid_out(chain.k, end_to_end(heads, {key_axis(), key_axis() + 1}), {batch, last(heads), keys, space_.back()}),
        laid_out(v, end_to_end(heads, {key_axis()}, values), {batch, last(heads), keys, all(values)})};
    if (builder.type(operands[0]) != builder.type(operands[2])) {
      std::ranges::transform(operands, operands.begin(), [&](Value x) { return builder.convert(x, DataType::kF32); });
    }
    by_query.back() = keys;
    if (chain.bias) {
      const Value bias =
          builder.convert(laid_out(*chain.bias, end_to_end(rows, {key_axis()}), by_query), DataType::kF32);
      operands.push_back(chain.bias_subtracts ? builder.map(ScalarOp::kNeg, {bias}) : bias);
    }
    if (chain.mask) {
      const Value mask = laid_out(*chain.mask, end_to_end(rows, {key_axis()}), by_query);
      operands.push_back(builder.map(ScalarOp::kXor, {mask, builder.splat(DataType::kBool, chain.mask_hides ? 1 : 0)}));
    }
    chain.form.has_bias = chain.bias.has_value();
    chain.form.has_mask = chain.mask.has_value();
    return in_products_order(builder.attention(chain.form, operands), end_to_end(rows, values));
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

  Value dot_;
  std::size_t side_;  ///< Of the product, where the weights are.
  std::array<Traced, 2> operands_;
  std::optional<Traced> divisor_;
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
