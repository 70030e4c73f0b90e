#pragma once

#include <optional>
#include <span>
#include <string>
#include <systole/compiler/graph/graph.hpp>
#include <unordered_map>
#include <vector>

namespace systole::compiler {

using Values = std::vector<Value>;

/// Makes a Graph. It folds constants, joins views, and gives the same Value for the same work. Tensors may be empty.
/// Operands that do not fit an operation throw InputError, which names no place.
class Builder {
 public:
  Builder() = default;

  /// For a pass: starts with all of a graph but its nodes and outputs. copy() then takes nodes over, with new operands.
  explicit Builder(Graph tables) : graph_(std::move(tables)) {}
  Value copy(Node node);
  Value sum_of_products(Value products, std::uint32_t axes, double counted = 1);

  /// For the nodes that follow.
  void set_label(Label label);

  DataType type(Value x) const { return graph_[x].type; }
  Shape shape(Value x) const { return graph_[x].shape; }
  std::size_t size() const { return graph_.nodes.size(); }

  /// The value of all its elements, if they are known to be equal.
  std::optional<double> known(Value x) const;

  /// The shape is one chip's. The port's `value` is ignored.
  Value input(Port port, DataType type, const Shape& shape);
  void output(Port port);
  Graph finish() && { return std::move(graph_); }

  Value constant(Tensor tensor);
  Value splat(DataType type, double value, const Shape& shape = {});
  Value splat_bits(DataType type, std::uint32_t bits, const Shape& shape = {});
  Value iota(const Shape& shape, std::size_t axis);  ///< i32.
  Value rank();                                      ///< i32 [].

  /// Any but kConvert and kBitcast. Operands have one shape, or none. Results wrap for i8 and u8. Comparisons and
  /// arithmetic of bools work as in StableHLO, and kNeg and kAbs take integers too.
  Value map(ScalarOp op, const Values& operands);
  Value convert(Value x, DataType to);
  Value bitcast(Value x, DataType to);

  /// With no more precision than its type has, even inside a step. Comparisons need that to agree with one another.
  Value rounded(Value x);

  /// The elements of flattened x at those places.
  Value view(Value x, const Shape& shape, Strides strides);
  Value reshape(Value x, const Shape& shape);
  Value transpose(Value x, const Axes& order);                     ///< The result's axis i is x's order[i].
  Value broadcast(Value x, const Shape& shape, const Axes& axes);  ///< x's axis i, or a size of 1, becomes axes[i].
  Value slice(Value x, const Shape& starts, const Shape& sizes, const Shape& steps = {});
  Value reverse(Value x, const Axes& axes);
  Value concatenate(const Values& parts, std::size_t axis);

  struct Padding {
    std::int64_t low = 0;  ///< Negative padding cuts.
    std::int64_t high = 0;
    std::uint64_t interior = 0;
  };
  Value pad(Value x, Value scalar, std::span<const Padding> padding);

  /// Starts are integer scalars, and are clamped so that the slice fits.
  Value dynamic_slice(Value x, const Values& starts, const Shape& sizes);
  Value dynamic_update(Value x, Value patch, const Values& starts);

  /// [n, shape...], from flattened x at shifts[i] · unit + strides. The i32 [n] shifts must stay inside x.
  Value gather(Value x, Value shifts, std::int64_t unit, const Shape& shape, Strides strides);

  /// The reverse, for patches [n, shape...]. Negative shifts are skipped. `op` is one that reduce() takes.
  Value scatter(Value x, Value patches, Value shifts, std::int64_t unit, Strides strides, std::optional<ScalarOp> op);

  /// With kAdd, kMul, kMax, kMin, kAnd, kOr or kXor, from its identity. The axes disappear.
  Value reduce(Value x, ScalarOp op, const Axes& axes);

  /// As StableHLO's dot_general, of one type other than bool. The result is f32 or i32.
  struct DotAxes {
    Axes a_batch{};
    Axes b_batch{};
    Axes a_summed{};
    Axes b_summed{};
  };
  Value dot(Value a, Value b, const DotAxes& axes, double counted = 1);  ///< See Node for `counted`.

  /// q, k, v, then those of bias, mask and page table that the form asks for. The result is f32. Without pages, the
  /// form's `keys` is ignored.
  Value attention(AttentionForm form, const Values& operands);

  /// An all-gather multiplies the first axis by a group's size, and a reduce-scatter divides it.
  Value collective(CollectiveForm form, Value x);

  /// Variables carry values round a loop and out of a branch. Values made between a begin and its end() must not be
  /// used after it. A loop: variables, assign, begin_loop, read, break_unless, assign, end, read.
  struct Variables {
    std::uint32_t first = 0;
    std::vector<DataType> types{};
    std::vector<Shape> shapes{};
  };
  Variables variables(std::vector<DataType> types, std::vector<Shape> shapes);
  void assign(const Variables& variables, const Values& values);
  Values read(const Variables& variables);
  void begin_loop();
  void break_unless(Value condition);
  void begin_if(Value condition);
  void end();

 private:
  /// Adds a node, unless its twin is in scope.
  Value share(Node node);
  Value append(Node node);
  void require_condition(Value x) const;
  Value undefined(DataType type, const Shape& shape);
  Value update(Value x, Value patch, Strides strides, std::optional<Value> shift = {}, std::int64_t unit = 1);
  Value integer_map(ScalarOp op, DataType own, Values full);
  Value lane_op(ScalarOp op, DataType type, const Values& operands);
  std::optional<Value> simplified(ScalarOp op, DataType type, const Values& operands);
  std::optional<Value> convert_parts(Value x, DataType to);
  std::optional<std::uint32_t> known_bits(Value x) const;

  /// Adds the known starts to the offset, and gives the others as one shift and its unit.
  std::pair<std::optional<Value>, std::int64_t> shift_of(const Shape& whole, const Shape& part, const Values& starts,
                                                         Strides& strides);

  Graph graph_;
  std::uint32_t label_ = 0;
  std::uint32_t variable_count_ = 0;
  std::vector<std::unordered_map<std::string, Value>> scopes_{1};
};

}  // namespace systole::compiler
