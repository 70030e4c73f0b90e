#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <systole/compiler/graph/scalar_op.hpp>
#include <systole/numerics/convert.hpp>

namespace systole::compiler {
namespace {

constexpr std::array<std::string_view, static_cast<std::size_t>(ScalarOp::kAtan2) + 1> kScalarOpNames{
    "convert", "bitcast",  "select", "eq",   "ne",       "lt",         "le",   "add",   "sub",      "mul",  "max",
    "min",     "div",      "rem",    "and",  "or",       "xor",        "shl",  "shr",   "popcount", "clz",  "neg",
    "abs",     "copysign", "floor",  "ceil", "trunc",    "round_even", "sqrt", "rsqrt", "cbrt",     "exp",  "expm1",
    "log",     "log1p",    "pow",    "tanh", "logistic", "erf",        "sin",  "cos",   "tan",      "atan2"};

std::optional<double> fold_reals(ScalarOp op, double a, double b) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  switch (op) {
      // clang-format off
    case ScalarOp::kAdd: return a + b;
    case ScalarOp::kSub: return a - b;
    case ScalarOp::kMul: return a * b;
    case ScalarOp::kDiv: return a / b;
    case ScalarOp::kRem: return std::fmod(a, b);
    case ScalarOp::kMax: return std::isunordered(a, b) ? kNan : std::max(a, b);
    case ScalarOp::kMin: return std::isunordered(a, b) ? kNan : std::min(a, b);
    case ScalarOp::kNeg: return -a;
    case ScalarOp::kAbs: return std::fabs(a);
    case ScalarOp::kCopySign: return std::copysign(a, b);
    case ScalarOp::kFloor: return std::floor(a);
    case ScalarOp::kCeil: return std::ceil(a);
    case ScalarOp::kTrunc: return std::trunc(a);
    case ScalarOp::kRoundEven: return std::nearbyint(a);
    case ScalarOp::kSqrt: return std::sqrt(a);
    default: return std::nullopt;
      // clang-format on
  }
}

/// The operands are sign- or zero-extended, and the caller keeps the low 32 bits.
std::optional<std::int64_t> fold_integers(ScalarOp op, std::int64_t a, std::int64_t b) {
  const auto low = static_cast<std::uint32_t>(a);
  const std::uint32_t places = std::min(static_cast<std::uint32_t>(b), 32U);
  switch (op) {
      // clang-format off
    case ScalarOp::kAdd: return a + b;
    case ScalarOp::kSub: return a - b;
    case ScalarOp::kMul: return low * static_cast<std::uint32_t>(b);
    case ScalarOp::kDiv: return b == 0 ? -1 : a / b;
    case ScalarOp::kRem: return b == 0 ? a : a % b;
    case ScalarOp::kMax: return std::max(a, b);
    case ScalarOp::kMin: return std::min(a, b);
    case ScalarOp::kAnd: return a & b;
    case ScalarOp::kOr: return a | b;
    case ScalarOp::kXor: return a ^ b;
    case ScalarOp::kShl: return places == 32 ? 0 : low << places;
    case ScalarOp::kShr: return a >> places;
    case ScalarOp::kPopcount: return std::popcount(low);
    case ScalarOp::kClz: return std::countl_zero(low);
    default: return std::nullopt;
      // clang-format on
  }
}

std::uint32_t fold_conversion(DataType from, DataType to, std::uint32_t bits) {
  const double value = value_of(from, bits);
  if (hal::is_float(to) || to == DataType::kBool) {
    return bits_of(to, value);
  }
  if (hal::is_float(from)) {
    return bits_of(to, std::trunc(value));
  }
  if (to == DataType::kI8) {
    return static_cast<std::uint32_t>(std::int32_t{static_cast<std::int8_t>(bits)});
  }
  return to == DataType::kU8 ? bits & 0xFFU : bits;
}

}  // namespace

std::string_view name_of(ScalarOp op) { return kScalarOpNames[static_cast<std::size_t>(op)]; }

unsigned arity_of(ScalarOp op) {
  if (op == ScalarOp::kSelect) {
    return 3;
  }
  const bool binary = (op >= ScalarOp::kEq && op <= ScalarOp::kShr) || op == ScalarOp::kCopySign ||
                      op == ScalarOp::kPow || op == ScalarOp::kAtan2;
  return binary ? 2 : 1;
}

std::uint32_t bits_of(DataType type, double value) {
  std::array<std::byte, 8> element{};
  store_element(type, value, element.data());
  const double held = load_element(type, element.data());
  return hal::is_float(type) ? std::bit_cast<std::uint32_t>(static_cast<float>(held))
                             : static_cast<std::uint32_t>(static_cast<std::int64_t>(held));
}

double value_of(DataType type, std::uint32_t bits) {
  if (hal::is_float(type)) {
    return std::bit_cast<float>(bits);
  }
  const bool is_signed = type == DataType::kI8 || type == DataType::kI32;
  return is_signed ? static_cast<double>(static_cast<std::int32_t>(bits)) : static_cast<double>(bits);
}

std::uint32_t identity_of(ScalarOp op, DataType type) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const DataType held = hal::is_float(type) ? DataType::kF32 : type;
  switch (op) {
    case ScalarOp::kMul:
      return bits_of(held, 1);
    case ScalarOp::kMax:
      return type == DataType::kBool ? 0 : bits_of(held, -kInfinity);
    case ScalarOp::kMin:
      return bits_of(held, kInfinity);
    case ScalarOp::kAnd:
      return fold_conversion(DataType::kU32, type, ~0U);
    default:
      return 0;
  }
}

std::optional<std::uint32_t> fold(ScalarOp op, DataType from, DataType to, std::span<const std::uint32_t> operands) {
  const double a = value_of(from, operands.front());
  const double b = value_of(from, operands.back());
  switch (op) {
      // clang-format off
    case ScalarOp::kConvert: return fold_conversion(from, to, operands[0]);
    case ScalarOp::kBitcast: return operands[0];
    case ScalarOp::kSelect: return operands[operands[0] != 0 ? 1 : 2];
    case ScalarOp::kEq: return a == b;
    case ScalarOp::kNe: return a != b;
    case ScalarOp::kLt: return a < b;
    case ScalarOp::kLe: return a <= b;
    default: break;
      // clang-format on
  }
  if (hal::is_float(to)) {
    const std::optional<double> real = fold_reals(op, a, b);
    return real ? std::optional(bits_of(to, *real)) : std::nullopt;
  }
  const auto whole = fold_integers(op, static_cast<std::int64_t>(a), static_cast<std::int64_t>(b));
  return whole ? std::optional(static_cast<std::uint32_t>(*whole)) : std::nullopt;
}

}  // namespace systole::compiler
