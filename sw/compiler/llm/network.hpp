#pragma once

#include <functional>
#include <map>
#include <random>
#include <span>
#include <string>
#include <systole/compiler/graph/builder.hpp>
#include <systole/compiler/llm/scenario.hpp>
#include <vector>

namespace systole::compiler::llm {

/// A part's result, and for training what turns the gradient of that into the gradient of its input.
struct Flow {
  Value out{};
  std::function<Value(Value)> back{};
};

/// Sequences that have equally many new tokens in a pass. A pass's rows are its segments' tokens, in order.
struct Segment {
  std::string cache;  ///< Names their keys and values.
  std::uint64_t sequences = 0;
  std::uint64_t tokens = 0;
  std::uint64_t start = 0;     ///< The first one's position.
  std::uint64_t capacity = 0;  ///< Of the cache, for each sequence.
  std::uint64_t sampled = 0;   ///< The last tokens of each, from which a next one is chosen.

  std::uint64_t rows() const { return sequences * tokens; }
};

/// One chip's share of a model, as it is built: its weights and caches by name, and the parts of a layer. Activations
/// are [rows, width].
class Network {
 public:
  Network(const ModelConfig& its_model, const Scenario& its_scenario);

  const ModelConfig& model;
  const Scenario& scenario;
  Builder builder;
  std::mt19937_64 random;
  std::uint64_t dropped = 0;  ///< Pairs of token and expert.
  std::uint64_t routed = 0;

  bool trains() const { return scenario.phase == Scenario::Phase::kTrain; }
  std::uint64_t share_of(std::uint64_t width) const { return ceil_div(width, std::uint64_t{scenario.parallel.tensor}); }
  void name_steps(const std::string& name) { builder.set_label({name}); }

  // Inputs. A name always gives the same one.
  Value weight(const std::string& name, const Shape& shape, DataType type = DataType::kBf16);
  Value indices(const std::string& name, std::span<const std::int32_t> values, const Shape& shape);
  Value& cache(const std::string& name, const Shape& shape, bool on_host);

  /// Sums it over the replicas at once, so that this overlaps the rest of the backward pass.
  void add_gradient(const std::string& name, Value gradient, bool of_expert = false);

  /// Adds the optimiser's step, and makes the caches outputs.
  Graph finish() &&;

  // Short for the builder's, in f32.
  Value real(Value x) { return builder.convert(x, DataType::kF32); }
  Value half(Value x) { return builder.convert(x, DataType::kBf16); }
  Value apply(ScalarOp op, Value x) { return builder.map(op, {real(x)}); }
  Value apply(ScalarOp op, Value x, Value y) { return builder.map(op, {real(x), real(y)}); }
  Value apply(ScalarOp op, Value x, double y) { return apply(op, x, builder.splat(DataType::kF32, y)); }

  /// Over the last axis, and spread along it again.
  Value along_rows(ScalarOp op, Value x);
  Value softmax(Value x);
  Value softmax_gradient(Value probabilities, Value gradient);
  Value rows_of(Value table, Value indices);
  Value over_tensor_group(Value x, ScalarOp op = ScalarOp::kAdd);

  /// x · w + bias, in f32. With `experts`, x is [some of them, rows, width].
  Flow linear(const std::string& name, Value x, std::uint64_t width, bool bias, std::uint64_t experts = 0);
  Flow norm(const std::string& name, Value x);

  // Their results, and their inputs' gradients, have still to be summed over the tensor group.
  Flow mlp(const std::string& name, Value x, std::uint64_t width, std::uint64_t experts = 0);
  Flow mixture(const std::string& name, Value x);
  Flow attention(const std::string& name, Value x, std::span<const Segment> segments, std::size_t layer);

 private:
  Value along_columns(Value vector, const Shape& shape);
  Value column_sums(Value x);
  Flow activation(Value x);

  struct Cache {
    Value now;
    bool on_host;
  };

  std::map<std::string, Value> inputs_;
  std::map<std::string, Cache> caches_;
  std::vector<std::pair<std::string, Value>> gradients_;
};

}  // namespace systole::compiler::llm
