#include <algorithm>
#include <numeric>
#include <random>
#include <systole/compiler/graph/builder.hpp>
#include <systole/compiler/plan/storage.hpp>

#include "evaluators.hpp"

namespace systole::compiler::reference {
namespace {

constexpr DataType kReal = DataType::kF32;

/// Checks the plans with and without fusion against the graph, and gives the fused one.
Plan checked_plan(Builder builder, const Values& outputs) {
  for (const Value output : outputs) {
    builder.output({"out", output});
  }
  const Graph graph = std::move(builder).finish();
  std::mt19937 random(1);
  std::vector<Numbers> inputs;
  for (const Port& port : graph.inputs) {
    Numbers& numbers = inputs.emplace_back(element_count(graph[port.value].shape));
    const bool real = hal::is_float(graph[port.value].type);
    std::ranges::generate(numbers, [&] { return real ? static_cast<double>(random() % 201) / 100 - 1 : 2; });
  }
  const GraphEvaluator expected(graph, inputs);
  Plan plan;
  for (const bool fusion : {false, true}) {
    plan = make_plan(graph, {.fusion = fusion});
    const PlanEvaluator got(plan, inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const auto near = [](double x, double y) { return std::abs(x - y) <= 1e-5 * (1 + std::abs(x)); };
      if (!std::ranges::equal(expected.output(i), got.output(i), near)) {
        std::string text;
        std::ranges::for_each(plan.steps, [&](const Step& step) { text += describe(plan, step) + "\n"; });
        ADD_FAILURE() << "output " << i << " differs, in b" << plan.outputs[i].buffer << " of\n" << text;
      }
    }
  }
  return plan;
}

Value along_rows(Builder& builder, Value x, ScalarOp op) {
  const Shape shape = builder.shape(x);
  Axes kept(shape.size() - 1);
  std::iota(kept.begin(), kept.end(), 0);
  return builder.broadcast(builder.reduce(x, op, {kept.size()}), shape, kept);
}

Value softmax(Builder& builder, Value x) {
  const Value powers =
      builder.map(ScalarOp::kExp, {builder.map(ScalarOp::kSub, {x, along_rows(builder, x, ScalarOp::kMax)})});
  return builder.map(ScalarOp::kDiv, {powers, along_rows(builder, powers, ScalarOp::kAdd)});
}

class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed) : random_(seed) {
    position_ = builder.input({"at"}, DataType::kI32, {});
    values.push_back(fresh({2, 3, 4}));
    grow(12, true);
  }

  Builder builder;
  Values values;

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  Value fresh(const Shape& shape) { return builder.input({.name = "in", .donated = below(2) == 0}, kReal, shape); }
  Value recent() { return values[values.size() - 1 - (below(3) == 0 ? below(values.size()) : 0)]; }

  /// An earlier value if one has as many elements, or else a strided part of the first.
  Value like(const Shape& shape) {
    const Value other = values[below(values.size())];
    if (element_count(builder.shape(other)) == element_count(shape)) {
      return builder.reshape(other, shape);
    }
    Strides strides;
    std::int64_t room = 23;
    for (const std::uint64_t size : shape) {
      const auto last = static_cast<std::int64_t>(size - 1);
      const auto step = static_cast<std::int64_t>(below(4));
      strides.steps.push_back(step * last <= room ? step : 0);
      room -= strides.steps.back() * last;
    }
    return builder.view(values[0], shape, strides);
  }

  Value moved(Value x, Shape shape, std::size_t axis) {
    Axes order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    Shape starts(shape.size());
    Values dynamic(shape.size(), position_);
    std::vector<Builder::Padding> padding(shape.size());
    const std::uint64_t count = element_count(shape);
    switch (below(8)) {
      case 0:
        std::swap(order[axis], order[below(order.size())]);
        return builder.transpose(x, order);
      case 1:
        return builder.reshape(x, count % 6 == 0   ? Shape{3, count / 6, 2}
                                  : count % 2 == 0 ? Shape{2, count / 2}
                                                   : Shape{count});
      case 2:
        starts[axis] = shape[axis] / 3;
        shape[axis] -= starts[axis];
        return builder.slice(x, starts, shape);
      case 3:
        return builder.reverse(x, {axis});
      case 4:
        return builder.concatenate({x, like(shape)}, axis);
      case 5:
        padding[axis] = {1, -1, below(2)};
        return builder.pad(x, builder.splat(kReal, 0.5), padding);
      case 6:
        shape[axis] = (shape[axis] + 1) / 2;
        return builder.dynamic_slice(x, dynamic, shape);
      default:
        shape[axis] = (shape[axis] + 1) / 2;
        return builder.dynamic_update(x, like(shape), dynamic);
    }
  }

  Value product(Value x, const Shape& shape, std::size_t axis) {
    if (axis > 0 && below(2) == 0) {
      return builder.dot(x, like({shape[axis], 2, shape[0]}), {{0}, {2}, {axis}, {0}});
    }
    if (axis > 1) {
      return builder.dot(like({shape[axis], 3, shape[1]}), x, {{}, {}, {2, 0}, {1, axis}});
    }
    return builder.dot(x, like({shape[axis], 4}), {{}, {}, {axis}, {0}});
  }

  /// Three passes over two values that may trade places, with a branch inside.
  Value loop(Value x, const Shape& shape) {
    const auto state = builder.variables({DataType::kI32, kReal, kReal}, {{}, shape, shape});
    builder.assign(state, {builder.splat(DataType::kI32, 0), x, like(shape)});
    const std::size_t outside = values.size();
    builder.begin_loop();
    const Values now = builder.read(state);
    builder.break_unless(builder.map(ScalarOp::kLt, {now[0], builder.splat(DataType::kI32, 3)}));
    values.insert(values.end(), {now[1], now[2]});
    const Value updated = builder.dynamic_update(now[1], like(Shape(shape.size(), 1)), Values(shape.size(), now[0]));
    values.push_back(updated);
    grow(2, false);
    const auto chosen = builder.variables({kReal}, {shape});
    builder.assign(chosen, {like(shape)});
    builder.begin_if(builder.map(ScalarOp::kLt, {now[0], position_}));
    builder.assign(chosen, {builder.map(ScalarOp::kTanh, {like(shape)})});
    builder.end();
    const Values choices{updated, now[1], now[2], builder.read(chosen)[0]};
    const Value next = builder.map(ScalarOp::kAdd, {now[0], builder.splat(DataType::kI32, 1)});
    const Value first = choices[below(4)];
    builder.assign(state, {next, first, choices[below(4)]});
    builder.end();
    values.resize(outside);
    const Values after = builder.read(state);
    values.push_back(after[2]);
    return after[1];
  }

  void grow(unsigned count, bool may_loop) {
    for (; count > 0; --count) {
      const Value x = recent();
      const Shape shape = builder.shape(x);
      const std::size_t axis = below(shape.size());
      const std::size_t choice = element_count(shape) > 100 ? 0 : below(may_loop ? 13 : 12);
      Value made = x;
      if (choice < 2) {
        made = shape.size() > 1 ? builder.reduce(x, choice == 0 ? ScalarOp::kAdd : ScalarOp::kMax, {axis}) : x;
      } else if (choice < 5) {
        made = builder.map(ScalarOp::kTanh,
                           {builder.map(choice == 2 ? ScalarOp::kMul : ScalarOp::kSub, {x, like(shape)})});
      } else if (choice < 9) {
        made = moved(x, shape, axis);
      } else if (choice < 12) {
        made = choice == 9 ? softmax(builder, x) : product(x, shape, axis);
      } else {
        made = loop(x, shape);
      }
      values.push_back(made);
    }
  }

  std::mt19937 random_;
  Value position_{};
};

TEST(Plan, ComputesWhatARandomGraphDoes) {
  for (unsigned seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomGraph graph(seed);
    checked_plan(std::move(graph.builder), {graph.values.back(), graph.values[seed % graph.values.size()]});
  }
}

TEST(Plan, ASoftmaxIsOneStepAndADenseLayerAnother) {
  Builder builder;
  const Value sums =
      builder.dot(builder.input({"x"}, kReal, {5, 3}), builder.input({"w"}, kReal, {3, 4}), {{}, {}, {1}, {0}});
  const Value bias = builder.broadcast(builder.input({"b"}, kReal, {4}), {5, 4}, {1});
  const Value result = softmax(builder, builder.map(ScalarOp::kTanh, {builder.map(ScalarOp::kAdd, {sums, bias})}));
  const Plan plan = checked_plan(std::move(builder), {result});
  ASSERT_EQ(plan.steps.size(), 2U);
  EXPECT_EQ(plan.steps[0].flops, 2U * 5 * 3 * 4);
}

TEST(Plan, ADonatedCacheIsUpdatedInPlaceAndAnotherIsCopied) {
  for (const bool donated : {true, false}) {
    Builder builder;
    const Value cache = builder.input({.name = "cache", .donated = donated}, kReal, {6});
    const Value patch = builder.input({"patch"}, kReal, {2});
    const Value result = builder.dynamic_update(cache, patch, {builder.input({"at"}, DataType::kI32, {})});
    const Plan plan = checked_plan(std::move(builder), {result});
    EXPECT_EQ(plan.outputs[0].buffer == plan.inputs[0].buffer, donated);
    EXPECT_EQ(plan.steps.size(), donated ? 2U : 3U);  // The first clamps the position.
    EXPECT_TRUE(plan.buffers[plan.inputs[2].buffer].is_control);
    EXPECT_FALSE(plan.buffers[plan.inputs[1].buffer].is_control);
  }
}

/// Six heads, which repeat two of k and v, with five queries and seven keys.
Plan attention_plan(unsigned variant) {
  Builder builder;
  const Value q = builder.input({"q"}, kReal, {5, 6, 4});
  const auto repeated = [&](const char* name) {
    return builder.reshape(builder.broadcast(builder.input({name}, kReal, {7, 2, 4}), {7, 2, 3, 4}, {0, 1, 3}),
                           {7, 6, 4});
  };
  Value scores =
      builder.map(ScalarOp::kDiv, {builder.dot(q, repeated("k"), {{1}, {1}, {2}, {2}}), builder.splat(kReal, 2)});
  const Shape shape{6, 5, 7};
  if (variant == 1) {
    scores = builder.map(ScalarOp::kMul, {builder.map(ScalarOp::kTanh, {scores}), builder.splat(kReal, 3)});
    scores =
        builder.map(ScalarOp::kAdd, {builder.broadcast(builder.input({"bias"}, kReal, {6, 7}), shape, {0, 2}), scores});
  }
  const Value lead = variant == 1 ? builder.input({"lead"}, DataType::kI32, {}) : builder.splat(DataType::kI32, 2);
  const Value last = builder.map(ScalarOp::kAdd, {builder.iota(shape, 1), lead});
  const Value key = builder.iota(shape, 2);
  const Value hidden = builder.splat(kReal, -1e30);
  scores = variant == 2 ? builder.map(ScalarOp::kSelect, {builder.map(ScalarOp::kLt, {last, key}), hidden, scores})
                        : builder.map(ScalarOp::kSelect, {builder.map(ScalarOp::kLe, {key, last}), scores, hidden});
  const Value weights = softmax(builder, scores);
  const Value result = builder.transpose(builder.dot(repeated("v"), weights, {{1}, {0}, {0}, {2}}), {2, 0, 1});
  return checked_plan(std::move(builder), variant == 3 ? Values{result, weights} : Values{result});
}

TEST(Plan, AttentionIsOneStepUnlessItsWeightsAreWanted) {
  for (const unsigned variant : {0U, 1U, 2U}) {
    const Plan plan = attention_plan(variant);
    ASSERT_EQ(plan.steps.size(), 1U) << variant;
    const auto& step = std::get<AttentionStep>(plan.steps[0].work);
    EXPECT_EQ((Shape{step.heads, step.group, step.queries}), (Shape{2, 3, 5}));
    EXPECT_EQ(plan.steps[0].flops, 6U * (variant == 1 ? 5 * 7 : 3 + 4 + 5 + 6 + 7) * 4 * 4);
  }
  EXPECT_EQ(attention_plan(3).steps.size(), 3U);
}

TEST(Plan, BuffersThatAreAliveTogetherDoNotOverlap) {
  std::mt19937 random(3);
  std::vector<Lifetime> lifetimes(200);
  for (std::uint32_t step = 0; step < lifetimes.size(); ++step) {
    lifetimes[step] = {Bytes{1 + random() % 1000}, step, step + static_cast<std::uint32_t>(random() % 5)};
  }
  const Packing packing = pack(lifetimes, Bytes{8});
  EXPECT_LE(packing.size, Bytes{1000} * 2 * 5);
  for (std::size_t i = 0; i < lifetimes.size(); ++i) {
    EXPECT_LE(packing.offsets[i] + lifetimes[i].size.count(), packing.size.count());
    for (std::size_t j = i + 1; j <= lifetimes[i].last_step && j < lifetimes.size(); ++j) {
      EXPECT_TRUE(packing.offsets[i] + lifetimes[i].size.count() <= packing.offsets[j] ||
                  packing.offsets[j] + lifetimes[j].size.count() <= packing.offsets[i]);
    }
  }
}

}  // namespace
}  // namespace systole::compiler::reference
