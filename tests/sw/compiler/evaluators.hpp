#pragma once

// Two plain evaluators, one of graphs and one of plans, which share only the meaning of a scalar operation.

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <map>
#include <systole/compiler/graph/access.hpp>
#include <systole/compiler/plan/plan.hpp>

namespace systole::compiler::reference {

using Numbers = std::vector<double>;

inline void for_each_index(const Shape& shape, const std::function<void(const Shape&)>& visit) {
  Shape index(shape.size());
  for (std::uint64_t left = element_count(shape); left > 0; --left) {
    visit(index);
    for (std::size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];) {
      index[axis] = 0;
    }
  }
}

inline std::size_t place(const Strides& strides, const Shape& index, double shift = 0) {
  EXPECT_EQ(strides.steps.size(), index.size());
  auto at = strides.offset + static_cast<std::int64_t>(shift);
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    at += strides.steps[axis] * static_cast<std::int64_t>(index[axis]);
  }
  return static_cast<std::size_t>(at);
}

/// Floats are doubles here, so that the order of a sum hardly shows.
inline double apply(ScalarOp op, DataType type, double a, double b = 0, double c = 0) {
  const std::map<ScalarOp, double> results{{ScalarOp::kConvert, type == DataType::kI32 ? std::trunc(a) : a},
                                           {ScalarOp::kSelect, a != 0 ? b : c},
                                           {ScalarOp::kAdd, a + b},
                                           {ScalarOp::kSub, a - b},
                                           {ScalarOp::kMul, a * b},
                                           {ScalarOp::kDiv, a / b},
                                           {ScalarOp::kMax, std::max(a, b)},
                                           {ScalarOp::kMin, std::min(a, b)},
                                           {ScalarOp::kLt, a < b},
                                           {ScalarOp::kLe, a <= b},
                                           {ScalarOp::kXor, a != b},
                                           {ScalarOp::kExp, std::exp(a)},
                                           {ScalarOp::kTanh, std::tanh(a)}};
  return results.at(op);
}

inline double identity(ScalarOp op) { return op == ScalarOp::kMax ? -HUGE_VAL : 0; }

class GraphEvaluator {
 public:
  GraphEvaluator(const Graph& graph, const std::vector<Numbers>& inputs) : graph_(graph), inputs_(inputs) {
    std::vector<std::size_t> opened;
    for (std::size_t at = 0; at < graph.nodes.size(); ++at) {
      const Node& node = graph.nodes[at];
      if (node.kind == NodeKind::kLoop || node.kind == NodeKind::kIf) {
        opened.push_back(at);
      }
      if (node.kind == NodeKind::kEnd) {
        at = graph.nodes[opened.back()].kind == NodeKind::kLoop ? opened.back() - 1 : at;
        opened.pop_back();
      } else if (node.kind > NodeKind::kLoop && operand(node, 0)[0] == 0) {
        at = end_after(at);
        opened.pop_back();
      } else if (node.kind == NodeKind::kAssign) {
        for (std::uint32_t i = 0; i < node.operands.size(); ++i) {
          variables_[node.index + i] = operand(node, i);
        }
      } else if (node.kind < NodeKind::kAssign) {
        values_[at] = evaluate(node);
      }
    }
  }

  Numbers output(std::size_t index) const { return values_.at(index_of(graph_.outputs[index].value)); }

 private:
  const Numbers& operand(const Node& node, std::size_t index) const {
    return values_.at(index_of(node.operands[index]));
  }

  std::size_t end_after(std::size_t at) const {
    for (int depth = 1; depth > 0;) {
      const NodeKind kind = graph_.nodes[++at].kind;
      depth += kind == NodeKind::kEnd ? -1 : kind == NodeKind::kLoop || kind == NodeKind::kIf;
    }
    return at;
  }

  Numbers moved(const Node& node) const {
    const bool updates = node.kind == NodeKind::kUpdate;
    const bool shifts = node.operands.size() == (updates ? 3U : 2U);
    const double shift = shifts ? operand(node, node.operands.size() - 1)[0] * static_cast<double>(node.unit) : 0;
    Numbers result = updates ? operand(node, 0) : Numbers{};
    std::size_t next = 0;
    for_each_index(updates ? graph_[node.operands[1]].shape : node.shape, [&](const Shape& index) {
      if (updates) {
        result.at(place(node.strides, index, shift)) = operand(node, 1)[next++];
      } else {
        result.push_back(operand(node, 0).at(place(node.strides, index, shift)));
      }
    });
    return result;
  }

  double element(const Node& node, std::size_t i) const {
    if (node.kind == NodeKind::kMap) {
      const auto at = [&](std::size_t which) { return which < node.operands.size() ? operand(node, which)[i] : 0; };
      return apply(node.op, node.type, at(0), at(1), at(2));
    }
    if (node.kind != NodeKind::kReduce && node.kind != NodeKind::kDot) {
      return node.kind == NodeKind::kIota ? static_cast<double>(i) : value_of(node.type, node.bits);
    }
    const Shape& a = graph_[node.operands[0]].shape;
    const std::uint64_t k = elements_between(a, a.size() - node.reduced, a.size());
    const std::uint64_t n = elements_between(node.shape, a.size() - node.reduced, node.shape.size());
    const std::uint64_t batch = i / elements_between(node.shape, node.batch, node.shape.size());
    double sum = identity(node.op);
    for (std::size_t j = 0; j < k; ++j) {
      const double x = operand(node, 0)[i / n * k + j];
      sum = node.kind == NodeKind::kDot ? sum + x * operand(node, 1)[(batch * k + j) * n + i % n]
                                        : apply(node.op, node.type, sum, x);
    }
    return sum;
  }

  Numbers evaluate(const Node& node) const {
    if (node.kind == NodeKind::kView || node.kind == NodeKind::kUpdate) {
      return moved(node);
    }
    if (node.kind == NodeKind::kInput || node.kind == NodeKind::kRead) {
      return node.kind == NodeKind::kInput ? inputs_[node.index] : variables_.at(node.index);
    }
    Numbers result(element_count(node.shape));
    for (std::size_t i = 0; i < result.size(); ++i) {
      result[i] = element(node, i);
    }
    return result;
  }

  const Graph& graph_;
  const std::vector<Numbers>& inputs_;
  std::map<std::size_t, Numbers> values_;
  std::map<std::uint32_t, Numbers> variables_;
};

/// Outside its lifetime a buffer holds NaN.
class PlanEvaluator {
 public:
  PlanEvaluator(const Plan& plan, const std::vector<Numbers>& inputs) : plan_(plan), memory_(plan.buffers.size()) {
    for (std::size_t id = 0; id < memory_.size(); ++id) {
      memory_[id].assign(plan.buffers[id].elements, NAN);
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      memory_[plan.inputs[i].buffer] = inputs[i];
    }
    while (next_ < plan.steps.size()) {
      for (std::size_t id = 0; id < memory_.size(); ++id) {
        if (next_ < plan.buffers[id].first_step || next_ > plan.buffers[id].last_step) {
          memory_[id].assign(memory_[id].size(), NAN);
        }
      }
      std::visit([this](const auto& step) { run(step); }, plan.steps[next_++].work);
    }
  }

  Numbers output(std::size_t index) const { return memory_[plan_.outputs[index].buffer]; }

 private:
  static Shape joined(Shape first, const Shape& second, const Shape& third = {}) {
    first.insert(first.end(), second.begin(), second.end());
    first.insert(first.end(), third.begin(), third.end());
    return first;
  }

  double& at(const View& view, const Shape& index) {
    const double shift =
        view.shift ? memory_[view.shift->buffer][view.shift->element] * static_cast<double>(view.unit) : 0;
    return memory_[view.buffer].at(place(view.strides, index, shift));
  }

  double value(const Expression& expression, std::size_t which, const Shape& index, double product,
               const Shape& reduced = {}) {
    const Instruction& instruction = expression.code[which];
    const auto operand = [&](unsigned i, const Shape& where) {
      return value(expression, instruction.operands[i], where, product, reduced);
    };
    switch (instruction.kind) {
      case Instruction::Kind::kLoad:
        return at(expression.loads[instruction.index], index);
      case Instruction::Kind::kIndex:
        return static_cast<double>(place(expression.indices[instruction.index], index));
      case Instruction::Kind::kProduct:
        return product;
      case Instruction::Kind::kApply: {
        const unsigned arity = arity_of(instruction.op);
        return apply(instruction.op, instruction.type, operand(0, index), arity > 1 ? operand(1, index) : 0,
                     arity > 2 ? operand(2, index) : 0);
      }
      case Instruction::Kind::kReduce: {
        double sum = identity(instruction.op);
        const Shape kept(index.begin(), index.end() - static_cast<std::ptrdiff_t>(reduced.size()));
        for_each_index(reduced, [&](const Shape& rest) {
          sum = apply(instruction.op, instruction.type, sum, operand(0, joined(kept, rest)));
        });
        return sum;
      }
      default:
        return value_of(instruction.type, instruction.bits);
    }
  }

  void run(const MapStep& step) {
    EXPECT_LT(step.reduced, step.shape.size());
    EXPECT_LE(step.expression.loads.size(), PlanOptions{}.most_loads);
    const Shape reduced(step.shape.end() - static_cast<std::ptrdiff_t>(step.reduced), step.shape.end());
    Shape stored = step.shape;
    for (std::size_t axis = stored.size() - step.reduced; axis < stored.size(); ++axis) {
      stored[axis] = step.out.strides.steps[axis] == 0 ? 1 : stored[axis];
    }
    for_each_index(stored, [&](const Shape& index) {
      at(step.out, index) = value(step.expression, step.expression.code.size() - 1, index, 0, reduced);
    });
  }

  void run(const ProductStep& step) {
    const auto inner = [](const View& view, std::size_t axis, const Shape& group) {
      return view.strides.steps[axis - 1] == 1 || group.back() == 1;
    };
    const std::size_t batch = step.batch.size();
    EXPECT_TRUE(inner(step.a, batch + step.m.size(), step.m) || inner(step.a, step.a.strides.steps.size(), step.k));
    EXPECT_TRUE(inner(step.b, batch + step.k.size(), step.k) || inner(step.b, step.b.strides.steps.size(), step.n));
    for_each_index(joined(step.batch, step.m, step.n), [&](const Shape& index) {
      const auto m = index.begin() + static_cast<std::ptrdiff_t>(batch);
      const auto n = m + static_cast<std::ptrdiff_t>(step.m.size());
      double sum = 0;
      for_each_index(step.k, [&](const Shape& k) {
        sum += at(step.a, joined({index.begin(), n}, k)) * at(step.b, joined({index.begin(), m}, k, {n, index.end()}));
      });
      at(step.out, index) = value(step.epilogue, step.epilogue.code.size() - 1, index, sum);
    });
  }

  void run(const AttentionStep& step) {
    for_each_index({step.batch, step.heads, step.group, step.queries, step.value_dim}, [&](const Shape& i) {
      double sum = 0;
      double total = 0;
      for (std::uint64_t key = 0; key < step.form.keys && key <= i[3] + step.form.causal.value_or(key); ++key) {
        double score = 0;
        for (std::uint64_t d = 0; d < step.dim; ++d) {
          score += at(step.q, {i[0], i[1], i[2], i[3], d}) * at(step.k, {i[0], i[1], key, d});
        }
        const double weight = std::exp(
            value(step.score, step.score.code.size() - 1, {i[0], i[1], i[2], i[3], key}, score * step.form.scale));
        sum += weight * at(step.v, {i[0], i[1], key, i[4]});
        total += weight;
      }
      at(step.out, i) = sum / total;
    });
  }

  void run(const JumpStep& step) {
    next_ = step.condition && memory_[step.condition->buffer][0] == 1 ? next_ : step.target;
  }

  template <class Other>
  void run(const Other& /*step*/) {
    FAIL() << "a step that these graphs cannot give";
  }

  const Plan& plan_;
  std::vector<Numbers> memory_;
  std::size_t next_ = 0;
};

}  // namespace systole::compiler::reference
