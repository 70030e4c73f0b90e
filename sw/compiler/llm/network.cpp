// Weights, caches, the optimiser, and the dense parts of a layer.
#include <algorithm>
#include <systole/compiler/graph/access.hpp>
#include <systole/compiler/llm/network.hpp>
#include <systole/host/attention/attention_problem.hpp>

namespace systole::compiler::llm {

Network::Network(const ModelConfig& its_model, const Scenario& its_scenario)
    : model(its_model), scenario(its_scenario), random(its_scenario.seed) {}

Value Network::weight(const std::string& name, const Shape& shape, DataType type) {
  if (!inputs_.contains(name)) {
    inputs_[name] = builder.input({.name = name, .donated = trains()}, type, shape);
  }
  return inputs_[name];
}

Value Network::indices(const std::string& name, std::span<const std::int32_t> values, const Shape& shape) {
  if (!inputs_.contains(name)) {
    inputs_[name] = builder.input({.name = name, .usual = tensor_of(values, shape)}, DataType::kI32, shape);
  }
  return inputs_[name];
}

Value& Network::cache(const std::string& name, const Shape& shape, bool on_host) {
  if (!caches_.contains(name)) {
    name_steps(on_host ? name + "-from-host" : name);
    caches_[name] = {builder.input({.name = name, .donated = true, .on_host = on_host}, DataType::kBf16, shape),
                     on_host};
  }
  return caches_[name].now;
}

void Network::add_gradient(const std::string& name, Value gradient, bool of_expert) {
  const Parallelism& parallel = scenario.parallel;
  const auto groups = of_expert ? parallel.groups(parallel.data, parallel.expert * parallel.tensor)
                                : parallel.groups(parallel.replicas(), parallel.tensor);
  const Value sum = builder.collective({.groups = groups}, half(gradient));
  const auto earlier = std::ranges::find(gradients_, name, &std::pair<std::string, Value>::first);
  if (earlier == gradients_.end()) {
    gradients_.emplace_back(name, sum);
  } else {
    earlier->second = apply(ScalarOp::kAdd, earlier->second, sum);
  }
}

Graph Network::finish() && {
  // Adam, with its two moments in f32.
  for (const auto& [name, gradient] : gradients_) {
    name_steps("optimizer");
    const Shape shape = builder.shape(gradient);
    const auto moment = [&](const std::string& full_name, Value sample, double decay) {
      const Value kept = apply(ScalarOp::kMul, weight(full_name, shape, DataType::kF32), decay);
      const Value next = apply(ScalarOp::kAdd, kept, apply(ScalarOp::kMul, sample, 1 - decay));
      builder.output({full_name + "-new", next});
      return next;
    };
    const Value mean = moment(name + "/mean", gradient, 0.9);
    const Value square = moment(name + "/square", apply(ScalarOp::kMul, gradient, gradient), 0.95);
    const Value change = apply(ScalarOp::kMul, mean, apply(ScalarOp::kRsqrt, apply(ScalarOp::kAdd, square, 1e-16)));
    builder.output({name + "-new", half(apply(ScalarOp::kSub, inputs_.at(name), apply(ScalarOp::kMul, change, 1e-4)))});
  }
  for (const auto& [name, cache] : caches_) {
    if (!cache.on_host) {
      builder.output({name + "-new", cache.now});
    }
  }
  return std::move(builder).finish();
}

Value Network::along_rows(ScalarOp op, Value x) {
  const Shape shape = builder.shape(x);
  return builder.broadcast(builder.reduce(real(x), op, {shape.size() - 1}), shape, axes_from(0, shape.size() - 1));
}

Value Network::along_columns(Value vector, const Shape& shape) {
  return builder.broadcast(vector, shape, builder.shape(vector).size() == 2 ? Axes{0, 2} : Axes{shape.size() - 1});
}

Value Network::column_sums(Value x) {
  return builder.reduce(real(x), ScalarOp::kAdd, axes_from(0, builder.shape(x).size() - 1));
}

Value Network::softmax(Value x) {
  const Value powers = apply(ScalarOp::kExp, apply(ScalarOp::kSub, x, along_rows(ScalarOp::kMax, x)));
  return apply(ScalarOp::kDiv, powers, along_rows(ScalarOp::kAdd, powers));
}

Value Network::softmax_gradient(Value probabilities, Value gradient) {
  const Value mean = along_rows(ScalarOp::kAdd, apply(ScalarOp::kMul, probabilities, gradient));
  return apply(ScalarOp::kMul, probabilities, apply(ScalarOp::kSub, gradient, mean));
}

Value Network::rows_of(Value table, Value indices) {
  const std::uint64_t width = builder.shape(table).back();
  return builder.gather(table, indices, static_cast<std::int64_t>(width), {width}, {0, {1}});
}

Value Network::over_tensor_group(Value x, ScalarOp op) {
  const Parallelism& parallel = scenario.parallel;
  return parallel.tensor == 1 ? x
                              : builder.collective({.op = op, .groups = parallel.groups(parallel.tensor, 1)}, half(x));
}

Flow Network::linear(const std::string& name, Value x, std::uint64_t width, bool bias, std::uint64_t experts) {
  const Value input = half(x);
  const Shape shape = builder.shape(x);
  const Axes batch = experts > 0 ? Axes{0} : Axes{};
  const std::size_t rows = batch.size();
  // Which of a chip's experts have tokens does not change the time, so they are the first.
  const auto in_use = [&](const std::string& full_name, Shape own, DataType type) {
    own.insert(own.begin(), rows, experts);
    const Value all = weight(full_name, own, type);
    own[0] = experts > 0 ? shape[0] : own[0];
    return builder.slice(all, Shape(own.size()), own);
  };
  const Value matrix =
      half(in_use(name, {shape.back(), width}, scenario.int8_weights ? DataType::kI8 : DataType::kBf16));
  Value out = builder.dot(input, matrix, {batch, batch, {rows + 1}, {rows}});
  if (scenario.int8_weights) {
    out = apply(ScalarOp::kMul, out,
                along_columns(in_use(name + "/scale", {width}, DataType::kBf16), builder.shape(out)));
  }
  if (bias) {
    out = apply(ScalarOp::kAdd, out, along_columns(weight(name + "/bias", {width}), builder.shape(out)));
  }
  return {out, [=, this](Value wide) {
            const Value gradient = half(wide);
            std::vector<Builder::Padding> idle(rows + 2);
            idle[0].high = experts > 0 ? static_cast<std::int64_t>(experts - shape[0]) : 0;
            const Value of_matrix = half(builder.dot(input, gradient, {batch, batch, {rows}, {rows}}));
            add_gradient(name, builder.pad(of_matrix, builder.splat(DataType::kBf16, 0), idle), experts > 0);
            if (bias) {
              add_gradient(name + "/bias", column_sums(gradient));
            }
            return builder.dot(gradient, matrix, {batch, batch, {rows + 1}, {rows + 1}});
          }};
}

Flow Network::norm(const std::string& name, Value x) {
  const Shape shape = builder.shape(x);
  const auto mean = [this, shape](Value y) {
    const Value sum = builder.reduce(y, ScalarOp::kAdd, {shape.size() - 1});
    return apply(ScalarOp::kMul, sum, 1 / static_cast<double>(shape.back()));
  };
  const auto spread = [this, shape](Value y) { return builder.broadcast(y, shape, axes_from(0, shape.size() - 1)); };
  const auto centred = [=, this](Value y) {
    return model.layer_norm ? apply(ScalarOp::kSub, y, spread(mean(real(y)))) : y;
  };
  const Value input = centred(x);
  const Value scale =
      spread(apply(ScalarOp::kRsqrt, apply(ScalarOp::kAdd, mean(apply(ScalarOp::kMul, input, input)), 1e-6)));
  const Value unit = apply(ScalarOp::kMul, input, scale);
  const Value gain = along_columns(weight(name, {shape.back()}), shape);
  Value out = apply(ScalarOp::kMul, unit, gain);
  if (model.layer_norm) {
    out = apply(ScalarOp::kAdd, out, along_columns(weight(name + "/bias", {shape.back()}), shape));
  }
  return {half(out), [=, this](Value gradient) {
            add_gradient(name, column_sums(apply(ScalarOp::kMul, gradient, unit)));
            if (model.layer_norm) {
              add_gradient(name + "/bias", column_sums(gradient));
            }
            const Value of_unit = apply(ScalarOp::kMul, gradient, gain);
            const Value along = apply(ScalarOp::kMul, unit, spread(mean(apply(ScalarOp::kMul, of_unit, unit))));
            return centred(apply(ScalarOp::kMul, apply(ScalarOp::kSub, of_unit, along), scale));
          }};
}

/// SiLU, and GELU in its tanh form, are both x · logistic(u(x)).
Flow Network::activation(Value x) {
  if (model.activation == ModelConfig::Activation::kRelu) {
    return {apply(ScalarOp::kMax, x, 0), [=, this](Value gradient) {
              return apply(ScalarOp::kMul, gradient, apply(ScalarOp::kLt, apply(ScalarOp::kNeg, x), 0));
            }};
  }
  const bool gelu = model.activation == ModelConfig::Activation::kGelu;
  const auto cubic = [=, this](double times) {
    return gelu ? apply(ScalarOp::kMul, x,
                        apply(ScalarOp::kAdd, apply(ScalarOp::kMul, apply(ScalarOp::kMul, x, x), times * 0.0713548),
                              1.5957691))
                : x;
  };
  const Value gate = apply(ScalarOp::kLogistic, cubic(1));
  return {apply(ScalarOp::kMul, x, gate), [=, this](Value gradient) {
            const Value rest = apply(ScalarOp::kSub, gate, apply(ScalarOp::kMul, gate, gate));
            return apply(ScalarOp::kMul, gradient, apply(ScalarOp::kAdd, gate, apply(ScalarOp::kMul, rest, cubic(3))));
          }};
}

Flow Network::mlp(const std::string& name, Value x, std::uint64_t width, std::uint64_t experts) {
  const Flow first = linear(name + (model.gated ? "/gate" : "/up"), x, share_of(width), model.mlp_bias, experts);
  const Flow activated = activation(half(first.out));
  const Value gate = half(activated.out);
  const Flow second = model.gated ? linear(name + "/up", x, share_of(width), model.mlp_bias, experts) : Flow{};
  const Value inner = model.gated ? apply(ScalarOp::kMul, gate, half(second.out)) : gate;
  const Flow down = linear(name + "/down", inner, model.hidden, model.mlp_bias, experts);
  return {down.out, [=, this](Value gradient) {
            const Value of_inner = half(down.back(gradient));
            if (!model.gated) {
              return first.back(activated.back(of_inner));
            }
            const Value through_gate = first.back(activated.back(apply(ScalarOp::kMul, of_inner, half(second.out))));
            return apply(ScalarOp::kAdd, through_gate, second.back(apply(ScalarOp::kMul, of_inner, gate)));
          }};
}

}  // namespace systole::compiler::llm
