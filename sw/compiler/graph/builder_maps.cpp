// Operations on each element.
#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/compiler/graph/access.hpp>
#include <systole/compiler/graph/builder.hpp>

namespace systole::compiler {
namespace {

constexpr bool is_byte_integer(DataType type) { return type == DataType::kI8 || type == DataType::kU8; }
constexpr bool gives_bool(ScalarOp op) { return op >= ScalarOp::kEq && op <= ScalarOp::kLe; }
constexpr bool takes_only_bits(ScalarOp op) { return op >= ScalarOp::kAnd && op <= ScalarOp::kClz; }

std::optional<ScalarOp> as_logic(ScalarOp op) {
  switch (op) {
    case ScalarOp::kAdd:
    case ScalarOp::kMax:
    case ScalarOp::kOr:
      return ScalarOp::kOr;
    case ScalarOp::kMul:
    case ScalarOp::kMin:
    case ScalarOp::kAnd:
      return ScalarOp::kAnd;
    case ScalarOp::kSub:
    case ScalarOp::kNe:
    case ScalarOp::kXor:
      return ScalarOp::kXor;
    default:
      return std::nullopt;
  }
}

/// Whether the second type has every value of the first.
bool holds_all_of(DataType from, DataType to) {
  return from == DataType::kBool || (hal::is_float(from) && to == DataType::kF32) ||
         (is_byte_integer(from) && (to == DataType::kI32 || to == DataType::kF32));
}

}  // namespace

std::optional<Value> Builder::simplified(ScalarOp op, DataType type, const Values& operands) {
  if (op == ScalarOp::kSelect) {
    if (const auto choice = known_bits(operands[0])) {
      return operands[*choice != 0 ? 1 : 2];
    }
    if (type == DataType::kBool && known_bits(operands[1]) == 1U && known_bits(operands[2]) == 0U) {
      return operands[0];
    }
    return operands[1] == operands[2] ? std::optional(operands[1]) : std::nullopt;
  }
  if (op == ScalarOp::kSub || op == ScalarOp::kDiv) {
    const bool neutral = known_bits(operands[1]) == bits_of(type, op == ScalarOp::kDiv ? 1 : 0);
    return neutral ? std::optional(operands[0]) : std::nullopt;
  }
  if (op >= ScalarOp::kAdd && op <= ScalarOp::kXor && op != ScalarOp::kRem) {
    for (const std::size_t side : {0U, 1U}) {
      if (known_bits(operands[side]) == identity_of(op, type)) {
        return operands[1 - side];
      }
    }
  }
  return std::nullopt;
}

Value Builder::lane_op(ScalarOp op, DataType type, const Values& operands) {
  const Shape size = shape(operands[0]);
  std::vector<std::uint32_t> constants;
  for (const Value operand : operands) {
    if (const auto bits = known_bits(operand)) {
      constants.push_back(*bits);
    }
  }
  if (constants.size() == operands.size()) {
    if (const auto bits = fold(op, this->type(operands.back()), type, constants)) {
      return splat_bits(type, *bits, size);
    }
  }
  if (const auto same = simplified(op, type, operands)) {
    return *same;
  }
  return share({.kind = NodeKind::kMap, .type = type, .shape = size, .operands = operands, .op = op});
}

Value Builder::map(ScalarOp op, const Values& operands) {
  const std::string_view name = name_of(op);
  require(op > ScalarOp::kBitcast && operands.size() == arity_of(op), name, "it has the wrong number of operands");
  const DataType own = type(operands.back());
  Shape size;
  for (const Value operand : operands) {
    size = size.empty() ? shape(operand) : size;
  }
  Values full;
  for (const Value operand : operands) {
    const DataType wanted = op == ScalarOp::kSelect && full.empty() ? DataType::kBool : own;
    require(type(operand) == wanted, name, "its operands' types do not match");
    require(shape(operand).empty() || shape(operand) == size, name, "its operands' shapes differ");
    full.push_back(shape(operand).empty() ? broadcast(operand, size, {}) : operand);
  }
  if (op == ScalarOp::kSelect || hal::is_float(own)) {
    require(!takes_only_bits(op), name, "it takes no floats");
    return lane_op(op, gives_bool(op) ? DataType::kBool : own, full);
  }
  require(op <= ScalarOp::kAbs, name, "it takes only floats");
  return integer_map(op, own, std::move(full));
}

Value Builder::integer_map(ScalarOp op, DataType own, Values full) {
  if (const auto logic = as_logic(op); logic && own == DataType::kBool) {
    return lane_op(*logic, own, full);
  }
  if (hal::size_of(own) == 1) {
    const bool counts_bits = op == ScalarOp::kPopcount || op == ScalarOp::kClz;
    for (Value& operand : full) {
      operand = convert(counts_bits ? convert(operand, DataType::kU8) : operand, DataType::kI32);
    }
    Value wide = map(op, full);
    wide = op == ScalarOp::kClz ? map(ScalarOp::kSub, {wide, splat(DataType::kI32, 24)}) : wide;
    return gives_bool(op) ? wide : convert(wide, own);
  }
  if (op == ScalarOp::kNeg) {
    return map(ScalarOp::kSub, {splat(own, 0), full[0]});
  }
  if (op == ScalarOp::kAbs) {
    return own == DataType::kU32 ? full[0] : map(ScalarOp::kMax, {full[0], map(ScalarOp::kNeg, full)});
  }
  return lane_op(op, gives_bool(op) ? DataType::kBool : own, full);
}

/// A concatenation or a padding is narrowed part by part, so that the wide whole is never stored.
std::optional<Value> Builder::convert_parts(Value x, DataType to) {
  constexpr std::size_t kMostParts = 8;
  Values updates;
  Value base = unreshaped(graph_, x);
  for (; graph_[base].kind == NodeKind::kUpdate && graph_[base].operands.size() == 2 && updates.size() < kMostParts;
       base = graph_[base].operands[0]) {
    updates.push_back(base);
  }
  const bool blank = graph_[base].kind == NodeKind::kUndefined;
  if (updates.empty() || !(blank || known_bits(base))) {
    return std::nullopt;
  }
  Value whole = blank ? undefined(to, shape(base)) : convert(base, to);
  for (std::size_t i = updates.size(); i-- > 0;) {
    const Value patch = convert(graph_[updates[i]].operands[1], to);
    whole = update(whole, patch, graph_[updates[i]].strides);
  }
  return reshape(whole, shape(x));
}

Value Builder::convert(Value x, DataType to) {
  const DataType from = type(x);
  if (from == to) {
    return x;
  }
  if (const Node& node = graph_[x]; node.kind == NodeKind::kMap && node.op == ScalarOp::kConvert &&
                                    holds_all_of(type(node.operands[0]), from) &&
                                    (hal::is_float(to) || !hal::is_float(from))) {
    return convert(node.operands[0], to);
  }
  if (hal::is_float(from) && is_byte_integer(to)) {
    const double least = to == DataType::kI8 ? -128 : 0;
    const Value whole = convert(x, DataType::kI32);
    const Value above = map(ScalarOp::kMax, {whole, splat(DataType::kI32, least)});
    return convert(map(ScalarOp::kMin, {above, splat(DataType::kI32, least + 255)}), to);
  }
  if (const auto parts = hal::size_of(to) < hal::size_of(from) ? convert_parts(x, to) : std::nullopt) {
    return *parts;
  }
  return lane_op(ScalarOp::kConvert, to, {x});
}

Value Builder::rounded(Value x) {
  const DataType own = type(x);
  if (!hal::is_float(own) || own == DataType::kF32) {
    return x;
  }
  Value source = x;
  while (graph_[source].kind == NodeKind::kView) {
    source = graph_[source].operands[0];
  }
  const bool computed = graph_[source].kind == NodeKind::kMap && graph_[source].op != ScalarOp::kConvert;
  return computed ? lane_op(ScalarOp::kConvert, own, {convert(x, DataType::kF32)}) : x;
}

Value Builder::bitcast(Value x, DataType to) {
  const DataType from = type(x);
  if (from == to || (is_byte_integer(from) && is_byte_integer(to))) {
    return convert(x, to);
  }
  require(hal::size_of(from) == 4 && hal::size_of(to) == 4, "bitcast",
          fmt::format("from {} to {} is not supported", systole::name_of(from), systole::name_of(to)));
  return lane_op(ScalarOp::kBitcast, to, {x});
}

}  // namespace systole::compiler
