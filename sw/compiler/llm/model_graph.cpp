// Whole passes through a model.
#include <fmt/core.h>

#include <algorithm>
#include <systole/compiler/llm/model_graph.hpp>
#include <systole/compiler/llm/network.hpp>

namespace systole::compiler::llm {
namespace {

using Segments = std::vector<Segment>;

std::vector<Segments> passes_of(const Scenario& scenario) {
  const std::uint64_t sequences = scenario.batch / scenario.parallel.replicas();
  const std::uint64_t length = scenario.padded;
  if (scenario.phase == Scenario::Phase::kDecode) {
    const std::uint64_t tokens = scenario.tree_parents().size();
    return {{{"decode", sequences, tokens, length - 1, length - 1 + tokens, tokens}}};
  }
  std::vector<Segments> passes;
  for (std::uint64_t start = 0; start < length; start += scenario.chunk) {
    const std::uint64_t tokens = std::min(scenario.chunk, length - start);
    const std::uint64_t sampled = scenario.phase == Scenario::Phase::kTrain ? tokens : start + tokens == length;
    passes.push_back({{"prompt", sequences, tokens, start, length, sampled}});
    if (scenario.decodes > 0) {
      passes.back().push_back({"decode", scenario.decodes / scenario.parallel.replicas(), 1, length - 1, length, 1});
    }
  }
  return passes;
}

class ModelPass {
 public:
  ModelPass(Network& network, Segments segments, std::size_t number)
      : network_(network),
        builder_(network.builder),
        model_(network.model),
        segments_(std::move(segments)),
        suffix_(std::to_string(number)) {
    for (const Segment& segment : segments_) {
      rows_ += segment.rows();
    }
  }

  void build() {
    const bool whole = network_.scenario.whole;
    Value x = whole ? embedded() : builder_.input({"x" + suffix_}, DataType::kBf16, {rows_, model_.hidden});
    for (std::size_t layer = 0; layer < network_.scenario.layers; ++layer) {
      x = block(fmt::format("layer{}/attention", layer), x,
                [&](const std::string& name, Value y) { return network_.attention(name, y, segments_, layer); });
      const bool mixes = model_.layers[layer].has_experts;
      x = block(fmt::format("layer{}/{}", layer, mixes ? "experts" : "mlp"), x, [&](const std::string& name, Value y) {
        return mixes ? network_.mixture(name, y) : network_.mlp(name, y, model_.mlp);
      });
    }
    if (!whole) {
      builder_.output({"y" + suffix_, x});
    }
    if (!network_.trains()) {
      if (whole) {
        sample(x);
      }
      return;
    }
    Value gradient = whole ? loss_gradient(x) : builder_.input({"y-gradient"}, DataType::kBf16, builder_.shape(x));
    for (; !backward_.empty(); backward_.pop_back()) {
      gradient = backward_.back()(gradient);
    }
    if (!whole) {
      builder_.output({"x-gradient", gradient});
    }
  }

 private:
  Shape table_shape() const { return {network_.share_of(model_.vocabulary), model_.hidden}; }

  Value random_tokens(const std::string& name) {
    std::vector<std::int32_t> tokens(rows_);
    std::ranges::generate(tokens, [&] { return static_cast<std::int32_t>(network_.random() % table_shape()[0]); });
    return network_.indices(name + suffix_, tokens, {rows_});
  }

  Value looked_up(const std::string& name, const Shape& shape, Value rows) {
    backward_.emplace_back([=, this](Value gradient) {
      network_.name_steps("embedding/backward");
      const Value zeros = builder_.splat(DataType::kBf16, 0, shape);
      network_.add_gradient(
          name, builder_.scatter(zeros, gradient, rows, static_cast<std::int64_t>(shape[1]), {0, {1}}, ScalarOp::kAdd));
      return gradient;
    });
    return network_.rows_of(network_.weight(name, shape), rows);
  }

  /// Each chip of a tensor group has a part of the table.
  Value embedded() {
    network_.name_steps("embedding");
    const Value x = network_.over_tensor_group(looked_up("embedding", table_shape(), random_tokens("tokens")));
    if (model_.rotary) {
      return x;
    }
    std::vector<std::int32_t> positions;
    for (const Segment& segment : segments_) {
      for (std::uint64_t row = 0; row < segment.rows(); ++row) {
        positions.push_back(
            static_cast<std::int32_t>(std::min(segment.start + row % segment.tokens, model_.positions - 1)));
      }
    }
    const Value rows = network_.indices("positions" + suffix_, positions, {rows_});
    return network_.half(
        network_.apply(ScalarOp::kAdd, x, looked_up("position-embedding", {model_.positions, model_.hidden}, rows)));
  }

  /// x + part(norm(x)).
  Value block(const std::string& name, Value x, const std::function<Flow(const std::string&, Value)>& part) {
    network_.name_steps(name + "/norm");
    const Flow before = network_.norm(name + "/norm", x);
    network_.name_steps(name);
    const Flow inner = part(name, before.out);
    const Value sum = network_.over_tensor_group(inner.out);
    const Flow after =
        model_.norm_after ? network_.norm(name + "/norm-after", sum) : Flow{sum, [](Value same) { return same; }};
    if (network_.trains()) {
      backward_.emplace_back([=, this](Value gradient) {
        network_.name_steps(name + "/backward");
        const Value of_input = before.back(network_.over_tensor_group(inner.back(after.back(gradient))));
        return network_.half(network_.apply(ScalarOp::kAdd, gradient, of_input));
      });
    }
    return network_.half(network_.apply(ScalarOp::kAdd, x, after.out));
  }

  Flow logits(Value x) {
    network_.name_steps("output");
    const Flow normal = network_.norm("output/norm", x);
    Flow product;
    if (model_.tied_embeddings) {
      const Value table = network_.weight("embedding", table_shape());
      product = {builder_.dot(normal.out, table, {{}, {}, {1}, {1}}), [=, this](Value wide) {
                   const Value gradient = network_.half(wide);
                   network_.add_gradient("embedding", builder_.dot(gradient, normal.out, {{}, {}, {0}, {0}}));
                   return builder_.dot(gradient, table, {{}, {}, {1}, {0}});
                 }};
    } else {
      product = network_.linear("output", normal.out, table_shape()[0], false);
    }
    Value out = product.out;
    if (const double cap = model_.logit_cap; cap > 0) {
      out = network_.apply(ScalarOp::kMul,
                           network_.apply(ScalarOp::kTanh, network_.apply(ScalarOp::kMul, out, 1 / cap)), cap);
    }
    return {network_.half(out),
            [=, this](Value gradient) { return normal.back(network_.over_tensor_group(product.back(gradient))); }};
  }

  Value over_vocabulary(ScalarOp op, Value x) {
    const Parallelism& parallel = network_.scenario.parallel;
    const Value own = builder_.reduce(network_.real(x), op, {1});
    return builder_.collective({.op = op, .groups = parallel.groups(parallel.tensor, 1)}, own);
  }

  /// The likeliest next token, for the rows that want one.
  void sample(Value x) {
    Values wanted;
    std::uint64_t row = 0;
    for (const Segment& segment : segments_) {
      const Value own = builder_.reshape(builder_.slice(x, {row, 0}, {segment.rows(), model_.hidden}),
                                         {segment.sequences, segment.tokens, model_.hidden});
      const Value last = builder_.slice(own, {0, segment.tokens - segment.sampled, 0},
                                        {segment.sequences, segment.sampled, model_.hidden});
      wanted.push_back(builder_.reshape(last, {segment.sequences * segment.sampled, model_.hidden}));
      row += segment.rows();
    }
    const Value scores = logits(builder_.concatenate(wanted, 0)).out;
    const Shape shape = builder_.shape(scores);
    const Value is_best =
        network_.apply(ScalarOp::kEq, scores, builder_.broadcast(over_vocabulary(ScalarOp::kMax, scores), shape, {0}));
    const Value token =
        over_vocabulary(ScalarOp::kMax, network_.apply(ScalarOp::kMul, is_best, builder_.iota(shape, 1)));
    builder_.output({"next" + suffix_, builder_.convert(token, DataType::kI32)});
  }

  /// Of the cross entropy.
  Value loss_gradient(Value x) {
    const Flow scores = logits(x);
    const Shape shape = builder_.shape(scores.out);
    const auto spread = [&](Value column) { return builder_.broadcast(column, shape, {0}); };
    const Value top = spread(over_vocabulary(ScalarOp::kMax, scores.out));
    const Value powers = network_.apply(ScalarOp::kExp, network_.apply(ScalarOp::kSub, scores.out, top));
    const Value total = network_.apply(ScalarOp::kLog, over_vocabulary(ScalarOp::kAdd, powers));
    network_.name_steps("output/backward");
    const Value chances = network_.apply(
        ScalarOp::kExp, network_.apply(ScalarOp::kSub, network_.apply(ScalarOp::kSub, scores.out, spread(total)), top));
    const Value right = builder_.map(ScalarOp::kEq, {builder_.iota(shape, 1), spread(random_tokens("targets"))});
    return network_.half(scores.back(network_.apply(ScalarOp::kSub, chances, right)));
  }

  Network& network_;
  Builder& builder_;
  const ModelConfig& model_;
  Segments segments_;
  std::string suffix_;
  std::uint64_t rows_ = 0;
  std::vector<std::function<Value(Value)>> backward_;
};

}  // namespace

ModelGraph model_graph(const ModelConfig& model, const Scenario& scenario) {
  Network network(model, scenario);
  std::size_t number = 0;
  for (Segments& segments : passes_of(scenario)) {
    ModelPass(network, std::move(segments), number++).build();
  }
  ModelGraph result{{}, network.routed, network.dropped};
  result.graph = std::move(network).finish();
  return result;
}

double useful_flops(const ModelConfig& model, const Scenario& scenario, double kept_share) {
  const auto real = [](std::uint64_t count) { return static_cast<double>(count); };
  const bool decodes = scenario.phase == Scenario::Phase::kDecode;
  const bool trains = scenario.phase == Scenario::Phase::kTrain;
  const double context = real(scenario.context);
  const double prompts = decodes ? 0 : real(scenario.batch);
  const double decoded = decodes ? real(scenario.batch) * scenario.tokens_per_step()
                                 : real(scenario.decodes * ceil_div(scenario.padded, scenario.chunk));
  const double tokens = prompts * context + decoded;
  double products = scenario.whole ? (trains ? tokens : prompts + decoded) * real(model.hidden * model.vocabulary) : 0;
  for (std::size_t index = 0; index < scenario.layers; ++index) {
    const ModelConfig::Layer& layer = model.layers[index];
    const double mlp = layer.has_experts ? kept_share * real(model.experts_per_token * model.expert_mlp) +
                                               real(model.shared_expert_mlp)
                                         : real(model.mlp);
    const double attention = 2 * real((model.heads + model.kv_heads) * model.head_dim);
    products += tokens * real(model.hidden) *
                (attention + (model.gated ? 3 : 2) * mlp + real(layer.has_experts ? model.experts : 0));
    const double seen = layer.window > 0 ? std::min(context, real(layer.window)) : context;
    products +=
        2 * real(model.heads * model.head_dim) * (prompts * (seen * context - seen * (seen - 1) / 2) + decoded * seen);
  }
  return 2 * products * (trains ? 3 : 1);
}

}  // namespace systole::compiler::llm
