// A mixture of experts.
#include <fmt/core.h>

#include <systole/compiler/llm/network.hpp>
#include <systole/compiler/llm/routing.hpp>

namespace systole::compiler::llm {
namespace {

/// The largest few of each row, as columns.
Values largest_of(Network& network, Value x, std::uint64_t count) {
  Builder& builder = network.builder;
  Values largest;
  while (largest.size() < count) {
    largest.push_back(builder.reduce(x, ScalarOp::kMax, {1}));
    const Value smaller = network.apply(ScalarOp::kLt, x, builder.broadcast(largest.back(), builder.shape(x), {0}));
    x = builder.map(ScalarOp::kSelect, {smaller, x, builder.splat(DataType::kF32, 0)});
  }
  return largest;
}

/// Moves rows between tokens' order and experts', which may lie on other chips.
struct Exchange {
  Network& network;
  Value token_of_row;
  Value row_of_choice;
  std::uint64_t active;
  std::uint64_t capacity;

  Value among_chips(Value x) const {
    const Parallelism& parallel = network.scenario.parallel;
    return network.builder.collective(
        {.kind = CollectiveForm::Kind::kAllToAll, .groups = parallel.groups(parallel.expert, parallel.tensor)}, x);
  }

  /// [active, chips · capacity, width].
  Value to_experts(Value x) const {
    Builder& builder = network.builder;
    const std::uint64_t chips = network.scenario.parallel.expert;
    const std::uint64_t width = network.model.hidden;
    const Value sent =
        builder.reshape(network.rows_of(network.half(x), token_of_row), {chips, active, capacity, width});
    return builder.reshape(builder.transpose(among_chips(sent), {1, 0, 2, 3}), {active, chips * capacity, width});
  }

  /// A [tokens, width] for each choice.
  Values to_tokens(Value x) const {
    Builder& builder = network.builder;
    const std::uint64_t width = network.model.hidden;
    const Value parts = builder.reshape(network.half(x), {active, network.scenario.parallel.expert, capacity, width});
    const Value rows = network.rows_of(among_chips(builder.transpose(parts, {1, 0, 2, 3})), row_of_choice);
    const std::uint64_t tokens = builder.shape(rows)[0] / network.model.experts_per_token;
    Values choices;
    while (choices.size() < network.model.experts_per_token) {
      choices.push_back(builder.slice(rows, {choices.size() * tokens, 0}, {tokens, width}));
    }
    return choices;
  }
};

}  // namespace

Flow Network::mixture(const std::string& name, Value x) {
  const Shape shape = builder.shape(x);
  const Routing routing = draw_routing(model, scenario, shape[0], random);
  const std::string pass = fmt::format("{}/routing{}", name, routed);
  dropped += routing.dropped;
  routed += scenario.parallel.replicas() * routing.row_of_choice.size();
  const Exchange exchange{*this, indices(pass + "/tokens", routing.token_of_row, {routing.token_of_row.size()}),
                          indices(pass + "/rows", routing.row_of_choice, {routing.row_of_choice.size()}),
                          routing.active, routing.capacity};

  name_steps(name + "/router");
  const Flow router = linear(name + "/router", x, model.experts, false);
  const Value chances = softmax(router.out);
  const Values weights = largest_of(*this, chances, model.experts_per_token);
  name_steps(name);
  const Flow shared = model.shared_expert_mlp > 0 ? mlp(name + "/shared", x, model.shared_expert_mlp) : Flow{};
  const Flow experts = mlp(name, exchange.to_experts(x), model.expert_mlp, model.experts / scenario.parallel.expert);
  const Values results = exchange.to_tokens(experts.out);
  const auto weighted = [=, this](Value sum, const Values& parts) {
    for (std::size_t i = 0; i < parts.size(); ++i) {
      sum = apply(ScalarOp::kAdd, sum, apply(ScalarOp::kMul, parts[i], builder.broadcast(weights[i], shape, {0})));
    }
    return sum;
  };
  return {
      weighted(shared.back ? shared.out : builder.splat(DataType::kF32, 0, shape), results), [=, this](Value gradient) {
        const Shape by_expert = builder.shape(chances);
        Value of_chances = builder.splat(DataType::kF32, 0, by_expert);
        for (std::size_t i = 0; i < results.size(); ++i) {
          const Value effect = builder.reduce(apply(ScalarOp::kMul, gradient, results[i]), ScalarOp::kAdd, {1});
          const Value chosen = apply(ScalarOp::kEq, chances, builder.broadcast(weights[i], by_expert, {0}));
          of_chances = builder.map(ScalarOp::kSelect, {chosen, builder.broadcast(effect, by_expert, {0}), of_chances});
        }
        Value sum = router.back(softmax_gradient(chances, of_chances));
        sum = shared.back ? apply(ScalarOp::kAdd, sum, shared.back(gradient)) : sum;
        return weighted(sum, exchange.to_tokens(experts.back(exchange.to_experts(gradient))));
      }};
}

}  // namespace systole::compiler::llm
