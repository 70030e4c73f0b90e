// Constants, and operations that move elements to places known beforehand.
#include <cstring>
#include <systole/common/errors.hpp>
#include <systole/compiler/stablehlo/operations/rules.hpp>

namespace systole::compiler::stablehlo {
namespace {

Array literal_array(Builder& builder, const Attribute& literal) {
  Tensor tensor = literal.literal();
  if (!literal.type.element.is_long()) {
    return {literal.type.element, builder.constant(std::move(tensor))};
  }
  const auto word = [&](std::size_t index) {
    Tensor words = Tensor::zeros(DataType::kU32, tensor.shape);
    for (std::size_t at = 0; at < words.bytes.size(); at += 4) {
      std::memcpy(&words.bytes[at], &tensor.bytes[2 * at + 4 * index], 4);
    }
    return builder.constant(std::move(words));
  };
  return {literal.type.element, word(0), word(1)};
}

Arrays lower_constant(const Call& call) {
  constexpr std::size_t kTextOfAnOperation = 1024;
  const Attribute& literal = call.attributes.at("value");
  const Array written = call.lowering.once(call.operation, [&] {
    call.lowering.spend(literal.text.size() / kTextOfAnOperation);
    return literal_array(call.builder, literal);
  });
  return {spread(call.builder, written, call.shape)};
}

Arrays lower_slice(const Call& call) {
  const Shape starts = call.attributes.at("start_indices").sizes();
  const Shape limits = call.attributes.at("limit_indices").sizes();
  const Shape steps = call.attributes.at("strides").sizes();
  require(starts.size() == limits.size() && starts.size() == steps.size(), "its bounds", "every axis needs all three");
  Shape sizes;
  for (std::size_t axis = 0; axis < starts.size(); ++axis) {
    require(starts[axis] <= limits[axis] && steps[axis] > 0, "its bounds", "they must run forwards");
    sizes.push_back(ceil_div(limits[axis] - starts[axis], steps[axis]));
  }
  return {each_word(call.operands[0], [&](Value word) { return call.builder.slice(word, starts, sizes, steps); })};
}

Arrays lower_pad(const Call& call) {
  const Integers low = call.attributes.at("edge_padding_low", "low").integers();
  const Integers high = call.attributes.at("edge_padding_high", "high").integers();
  const Shape interior = call.attributes.at("interior_padding", "interior").sizes();
  require(low.size() == high.size() && low.size() == interior.size(), "its padding", "every axis needs all three");
  std::vector<Builder::Padding> padding;
  padding.reserve(low.size());
  for (std::size_t axis = 0; axis < low.size(); ++axis) {
    padding.push_back({low[axis], high[axis], interior[axis]});
  }
  return {padded(call.builder, call.operands[0], call.operands[1], padding)};
}

Arrays lower_reverse(const Call& call) {
  const Axes axes = call.attributes.at("dimensions", "dims").sizes();
  return {each_word(call.operands[0], [&](Value word) { return call.builder.reverse(word, axes); })};
}

Arrays lower_broadcast(const Call& call) {
  const Axes axes = axes_from(call.attributes.at("broadcast_sizes", "sizes").sizes().size(), call.shape_of(0).size());
  return {broadcast(call.builder, call.operands[0], call.shape, axes)};
}

Arrays lower_dimension_size(const Call& call) {
  const Shape shape = call.shape_of(0);
  const std::uint64_t size = shape[checked_axis(call.attributes.at("dimension", "dim").size(), shape.size())];
  return {array_of(call.builder, call.builder.splat(DataType::kI32, static_cast<double>(size)))};
}

}  // namespace

Rules shape_rules() {
  return {
      {"stablehlo.constant", 0, lower_constant, Rule::Kind::kElementwise},
      {"chlo.constant", 0, lower_constant, Rule::Kind::kElementwise},
      {"sdy.constant", 0, lower_constant, Rule::Kind::kElementwise},
      {"stablehlo.slice", 1, lower_slice},
      {"stablehlo.pad", 2, lower_pad},
      {"stablehlo.reverse", 1, lower_reverse},
      {"stablehlo.broadcast", 1, lower_broadcast},
      {"stablehlo.get_dimension_size", 1, lower_dimension_size},
      {"stablehlo.iota", 0,
       [](const Call& call) {
         return Arrays{
             counting(call.builder, call.element, call.shape, call.attributes.at("iota_dimension", "dim").size())};
       }},
      {"stablehlo.reshape", 1,
       [](const Call& call) { return Arrays{reshaped(call.builder, call.operands[0], call.shape)}; }},
      {"stablehlo.transpose", 1,
       [](const Call& call) {
         return Arrays{transposed(call.builder, call.operands[0], call.attributes.at("permutation", "dims").sizes())};
       }},
      {"stablehlo.broadcast_in_dim", 1,
       [](const Call& call) {
         const Axes axes = call.attributes.at("broadcast_dimensions", "dims").sizes();
         return Arrays{broadcast(call.builder, call.operands[0], call.shape, axes)};
       }},
      {"stablehlo.concatenate", Rule::kOneOrMore,
       [](const Call& call) {
         return Arrays{concatenated(call.builder, call.operands, call.attributes.at("dimension", "dim").size())};
       }},
  };
}

}  // namespace systole::compiler::stablehlo
