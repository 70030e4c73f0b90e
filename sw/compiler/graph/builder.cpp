// Nodes, ports, constants and control.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <systole/common/errors.hpp>
#include <systole/compiler/graph/access.hpp>
#include <systole/compiler/graph/builder.hpp>
#include <systole/numerics/convert.hpp>

namespace systole::compiler {
namespace {

/// Equal for nodes that do the same work.
std::string key_of(const Node& node) {
  std::string key;
  const auto add = [&key](auto field) { key.append(reinterpret_cast<const char*>(&field), sizeof field); };
  add(std::array<std::int64_t, 4>{node.strides.offset, node.unit, node.bits, node.index});
  add(std::array<std::size_t, 4>{node.batch, node.reduced, node.shape.size(), node.operands.size()});
  add(node.kind);
  add(node.type);
  add(node.op);
  add(node.combines);
  add(node.is_product);
  add(node.counted);
  std::ranges::for_each(node.shape, add);
  std::ranges::for_each(node.operands, add);
  std::ranges::for_each(node.strides.steps, add);
  return key;
}

void require_32_bits(DataType type) {
  if (hal::size_of(type) > 4) {
    throw InputError(fmt::format("{} is not supported: lanes have 32 bits", systole::name_of(type)));
  }
}

bool counts_from_zero(const Tensor& tensor) {
  bool counts = tensor.type == DataType::kI32;
  for (std::size_t i = 0; counts && i < tensor.bytes.size() / sizeof(std::int32_t); ++i) {
    counts = load_element(tensor.type, &tensor.bytes[i * sizeof(std::int32_t)]) == static_cast<double>(i);
  }
  return counts;
}

}  // namespace

void Builder::set_label(Label label) {
  if (label.name != graph_.labels[label_].name || label.line != graph_.labels[label_].line) {
    label_ = static_cast<std::uint32_t>(graph_.labels.size());
    graph_.labels.push_back(std::move(label));
  }
}

Value Builder::append(Node node) {
  require_32_bits(node.type);
  dense_size(node.type, node.shape);
  node.label = label_;
  graph_.nodes.push_back(std::move(node));
  return static_cast<Value>(graph_.nodes.size() - 1);
}

Value Builder::share(Node node) {
  if (element_count(node.shape) == 0) {
    return undefined(node.type, node.shape);
  }
  std::string key = key_of(node);
  for (const auto& scope : scopes_) {
    if (const auto twin = scope.find(key); twin != scope.end()) {
      return twin->second;
    }
  }
  return scopes_.back()[std::move(key)] = append(std::move(node));
}

Value Builder::copy(Node node) {
  label_ = node.label;
  if (node.kind == NodeKind::kLoop || node.kind == NodeKind::kIf) {
    scopes_.emplace_back();
  } else if (node.kind == NodeKind::kEnd) {
    scopes_.pop_back();
  }
  return append(std::move(node));
}

Value Builder::undefined(DataType type, const Shape& shape) {
  return append({.kind = NodeKind::kUndefined, .type = type, .shape = shape});
}

std::optional<std::uint32_t> Builder::known_bits(Value x) const {
  const Node& node = graph_[graph_[x].kind == NodeKind::kView ? graph_[x].operands[0] : x];
  return node.kind == NodeKind::kScalar ? std::optional(node.bits) : std::nullopt;
}

std::optional<double> Builder::known(Value x) const {
  const auto bits = known_bits(x);
  return bits ? std::optional(value_of(type(x), *bits)) : std::nullopt;
}

Value Builder::input(Port port, DataType type, const Shape& shape) {
  const auto index = static_cast<std::uint32_t>(graph_.inputs.size());
  port.value = append({.kind = NodeKind::kInput, .type = type, .shape = shape, .index = index});
  return graph_.inputs.emplace_back(std::move(port)).value;
}

void Builder::output(Port port) { graph_.outputs.push_back(std::move(port)); }

Value Builder::constant(Tensor tensor) {
  require_32_bits(tensor.type);
  if (tensor.bytes.empty()) {
    return undefined(tensor.type, tensor.shape);
  }
  const std::size_t width = hal::size_of(tensor.type);
  if (std::memcmp(tensor.bytes.data(), tensor.bytes.data() + width, tensor.bytes.size() - width) == 0) {
    std::uint32_t bits = bits_of(tensor.type, load_element(tensor.type, tensor.bytes.data()));
    if (width == sizeof bits) {
      std::memcpy(&bits, tensor.bytes.data(), sizeof bits);  // Keeps a NaN's payload.
    }
    return splat_bits(tensor.type, bits, tensor.shape);
  }
  if (counts_from_zero(tensor)) {
    return reshape(iota({element_count(tensor.shape)}, 0), tensor.shape);
  }
  const auto index = static_cast<std::uint32_t>(graph_.tensors.size());
  const Tensor& kept = graph_.tensors.emplace_back(std::move(tensor));
  return append({.kind = NodeKind::kTensor, .type = kept.type, .shape = kept.shape, .index = index});
}

Value Builder::splat(DataType type, double value, const Shape& shape) {
  return splat_bits(type, bits_of(type, value), shape);
}

Value Builder::splat_bits(DataType type, std::uint32_t bits, const Shape& shape) {
  return broadcast(share({.kind = NodeKind::kScalar, .type = type, .bits = bits}), shape, {});
}

Value Builder::iota(const Shape& shape, std::size_t axis) {
  require(axis < shape.size(), "iota", "its axis is not one of the shape's");
  return broadcast(share({.kind = NodeKind::kIota, .type = DataType::kI32, .shape = {shape[axis]}}), shape, {axis});
}

Value Builder::rank() { return share({.kind = NodeKind::kRank, .type = DataType::kI32}); }

Builder::Variables Builder::variables(std::vector<DataType> types, std::vector<Shape> shapes) {
  const std::uint32_t first = variable_count_;
  variable_count_ += static_cast<std::uint32_t>(types.size());
  return {first, std::move(types), std::move(shapes)};
}

void Builder::assign(const Variables& variables, const Values& values) {
  require(values.size() == variables.types.size(), "a loop or a branch", "it gives the wrong number of values");
  for (std::size_t i = 0; i < values.size(); ++i) {
    require(type(values[i]) == variables.types[i] && shape(values[i]) == variables.shapes[i], "a loop or a branch",
            fmt::format("value {} changes its type or shape", i));
  }
  append({.kind = NodeKind::kAssign, .operands = values, .index = variables.first});
}

Values Builder::read(const Variables& variables) {
  Values values;
  for (std::uint32_t i = 0; i < variables.types.size(); ++i) {
    values.push_back(append({.kind = NodeKind::kRead,
                             .type = variables.types[i],
                             .shape = variables.shapes[i],
                             .index = variables.first + i}));
  }
  return values;
}

void Builder::require_condition(Value x) const {
  require(type(x) == DataType::kBool && element_count(shape(x)) == 1, "a condition", "it must be one bool");
}

void Builder::begin_loop() { copy({.kind = NodeKind::kLoop, .label = label_}); }

void Builder::break_unless(Value condition) {
  require_condition(condition);
  append({.kind = NodeKind::kBreakUnless, .operands = {condition}});
}

void Builder::begin_if(Value condition) {
  require_condition(condition);
  copy({.kind = NodeKind::kIf, .operands = {condition}, .label = label_});
}

void Builder::end() { copy({.kind = NodeKind::kEnd, .label = label_}); }

}  // namespace systole::compiler
