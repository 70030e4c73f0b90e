#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <systole/common/units.hpp>
#include <systole/compiler/gpu/code/float_functions.hpp>
#include <systole/compiler/gpu/code/scalar_code.hpp>

namespace systole::compiler::cuda {
namespace {

/// Like "s32".
std::string_view held_as(DataType type) {
  if (hal::is_float(type)) {
    return "f32";
  }
  return type == DataType::kI32 || type == DataType::kI8 ? "s32" : "u32";
}

std::string typed(std::string_view opcode, DataType type) { return fmt::format("{}.{}", opcode, held_as(type)); }

Register bool_of(PtxWriter& out, const Register& test) {
  Register truth = out.b32("selp.b32", 1, 0, test);
  out.remember("setp.ne.b32 " + truth.name + ", 0", {test});
  return truth;
}

Register half_to_float(PtxWriter& out, const Register& word, std::size_t half) {
  return out.b32("cvt.f32.f16", out.values(2, Width::k16, "mov.b32", {word.name})[half]);
}

/// To nearest even. What is too large becomes infinity, or NaN in e4m3, which has none.
Register float8_code(PtxWriter& out, DataType type, const Register& x) {
  const bool e4m3 = type == DataType::kF8E4M3;
  const unsigned dropped = e4m3 ? 20 : 21;
  const unsigned bias = e4m3 ? 7 : 15;
  const std::uint32_t least_normal = (128 - bias) << 23U;
  // Its last place is the least subnormal, so adding it rounds a subnormal.
  const std::uint32_t rounder = least_normal + (dropped << 23U);
  const Register size = out.b32("and.b32", x, 0x7FFF'FFFFU);
  const Register subnormal = out.b32("sub.s32", out.b32("add.rn.f32", size, std::bit_cast<float>(rounder)), rounder);
  const Register odd = out.b32("bfe.u32", size, dropped, 1);
  const std::uint32_t lowering = ((127 - bias) << 23U) - (1U << (dropped - 1)) + 1;
  const Register normal = out.b32("shr.u32", out.b32("sub.s32", out.b32("add.s32", size, odd), lowering), dropped);
  Register code = out.b32("min.u32", normal, e4m3 ? 0x7F : 0x7C);
  code = out.select(out.predicate("setp.lt.u32", size, least_normal), subnormal, code);
  code = out.b32("selp.b32", e4m3 ? 0x7F : 0x7E, code, out.predicate("setp.gt.u32", size, 0x7F80'0000U));
  return out.b32("or.b32", code, out.b32("and.b32", out.b32("shr.u32", x, 24), 0x80));
}

Register float8_value(PtxWriter& out, DataType type, const Register& code) {
  if (type == DataType::kF8E5M2) {
    return half_to_float(out, out.b32("shl.b32", code, 8), 0);
  }
  const Register size = out.b32("and.b32", code, 0x7F);
  Register value = out.b32("mul.rn.f32", out.b32("shl.b32", size, 20), 0x1p120F);
  value = out.b32("selp.b32", 0x7FC0'0000U, value, out.predicate("setp.eq.b32", size, 0x7F));
  return out.b32("copysign.f32", out.b32("shl.b32", code, 24), value);
}

Register element_of(PtxWriter& out, DataType type, const Register& word, std::size_t position) {
  switch (type) {
    case DataType::kBf16:
      return position == 0 ? out.b32("shl.b32", word, 16) : out.b32("and.b32", word, 0xFFFF'0000U);
    case DataType::kF16:
      return half_to_float(out, word, position);
    case DataType::kF8E4M3:
    case DataType::kF8E5M2:
      return float8_value(out, type, out.b32("bfe.u32", word, 8 * position, 8));
    default:
      return hal::size_of(type) == 4 ? word : out.b32(typed("bfe", type), word, 8 * position, 8);
  }
}

std::string packing_key(DataType type, std::span<const Register> elements) {
  return fmt::format("{} {}", systole::name_of(type), operand_text(Registers(elements.begin(), elements.end())));
}

Register word_of(PtxWriter& out, DataType type, std::span<const Register> elements) {
  if (const Registers* source = out.recall(packing_key(type, elements))) {
    return source->front();
  }
  if (hal::size_of(type) == 2) {
    return out.b32(fmt::format("cvt.rn.{}x2.f32", systole::name_of(type)), elements.back(), elements.front());
  }
  Register word;
  for (std::size_t i = 0; i < elements.size(); ++i) {
    const Register code =
        hal::is_float(type) && type != DataType::kF32 ? float8_code(out, type, elements[i]) : elements[i];
    word = i == 0 ? code : out.b32("bfi.b32", code, word, 8 * i, 8);
  }
  return word;
}

Register as_float(PtxWriter& out, DataType from, const Register& x) {
  if (hal::is_float(from)) {
    return x;
  }
  if (hal::size_of(from) == 4) {
    return out.b32(typed("cvt.rn.f32", from), x);
  }
  // In the last places of 1.5 · 2^23 it is a float already. That spares the narrow pipe for conversions.
  return out.b32("sub.rn.f32", out.b32("add.s32", x, 0x4B40'0000), 0x1.8p23F);
}

Register converted(PtxWriter& out, DataType from, DataType to, const Register& x) {
  if (to == DataType::kBool) {
    return bool_of(out,
                   hal::is_float(from) ? out.predicate("setp.neu.f32", x, 0.0F) : out.predicate("setp.ne.b32", x, 0));
  }
  if (to == DataType::kF32 || (hal::size_of(to) == 2 && !hal::is_float(from) && hal::size_of(from) == 1)) {
    return as_float(out, from, x);
  }
  if (to == DataType::kBf16) {
    return out.b32("cvt.rn.bf16x2.f32", as_float(out, from, x), out.constant(0));
  }
  if (hal::is_float(to)) {
    const Registers real{as_float(out, from, x)};
    return element_of(out, to, word_of(out, to, real), 0);
  }
  if (!hal::is_float(from)) {
    return element_of(out, to, x, 0);
  }
  Register whole = out.b32(fmt::format("cvt.rzi.{}.f32", held_as(to)), x);
  if (hal::size_of(to) == 4) {
    return whole;
  }
  return to == DataType::kU8 ? out.b32("min.u32", whole, 255)
                             : out.b32("max.s32", out.b32("min.s32", whole, 127), -128);
}

Register divided(PtxWriter& out, ScalarOp op, DataType type, const Register& x, const Register& y) {
  const Register by_zero = out.predicate("setp.eq.b32", y, 0);
  const Register divisor = out.b32("selp.b32", 1, y, by_zero);
  if (op == ScalarOp::kDiv) {
    return out.b32("selp.b32", -1, out.b32(typed("div", type), x, divisor), by_zero);
  }
  return out.select(by_zero, x, out.b32(typed("rem", type), x, divisor));
}

Register integer_op(PtxWriter& out, ScalarOp op, DataType type, const Register& x, const Register& y) {
  switch (op) {
      // clang-format off
    case ScalarOp::kMul: return out.b32("mul.lo.s32", x, y);
    case ScalarOp::kDiv: case ScalarOp::kRem: return divided(out, op, type, x, y);
    case ScalarOp::kAnd: case ScalarOp::kOr: case ScalarOp::kXor: case ScalarOp::kShl:
      return out.b32(fmt::format("{}.b32", name_of(op)), x, y);
    case ScalarOp::kPopcount: return out.b32("popc.b32", x);
    case ScalarOp::kClz: return out.b32("clz.b32", x);
    default: return out.b32(typed(name_of(op), type), x, y);
      // clang-format on
  }
}

Register float_op(PtxWriter& out, ScalarOp op, const Register& x, const Register& y) {
  switch (op) {
      // clang-format off
    case ScalarOp::kAdd: case ScalarOp::kSub: case ScalarOp::kMul: return out.b32(fmt::format("{}.f32", name_of(op)), x, y);
    case ScalarOp::kMax: return out.b32("max.NaN.f32", x, y);
    case ScalarOp::kMin: return out.b32("min.NaN.f32", x, y);
    case ScalarOp::kDiv: return out.b32("div.rn.f32", x, y);
    case ScalarOp::kNeg: return out.b32("neg.f32", x);
    case ScalarOp::kAbs: return out.b32("abs.f32", x);
    case ScalarOp::kCopySign: return out.b32("copysign.f32", y, x);
    case ScalarOp::kFloor: return out.b32("cvt.rmi.f32.f32", x);
    case ScalarOp::kCeil: return out.b32("cvt.rpi.f32.f32", x);
    case ScalarOp::kTrunc: return out.b32("cvt.rzi.f32.f32", x);
    case ScalarOp::kRoundEven: return out.b32("cvt.rni.f32.f32", x);
    case ScalarOp::kSqrt: return out.b32("sqrt.rn.f32", x);
    case ScalarOp::kRsqrt: return out.b32("rsqrt.approx.f32", x);
    default: return float_function(out, op, x, y);
      // clang-format on
  }
}

}  // namespace

Register apply_op(PtxWriter& out, ScalarOp op, DataType from, DataType to, std::span<const Register> operands) {
  const Register& x = operands.front();
  const Register& y = operands.back();
  if (op == ScalarOp::kConvert) {
    return converted(out, from, to, x);
  }
  if (op == ScalarOp::kBitcast) {
    return x;
  }
  if (op == ScalarOp::kSelect) {
    return out.select(out.predicate("setp.ne.b32", x, 0), operands[1], y);
  }
  if (op <= ScalarOp::kLe) {
    const std::string_view test = op == ScalarOp::kNe && hal::is_float(from) ? "neu" : name_of(op);
    return bool_of(out, out.predicate(typed(fmt::format("setp.{}", test), from), x, y));
  }
  return hal::is_float(to) ? float_op(out, op, x, y) : integer_op(out, op, to, x, y);
}

Registers unpack(PtxWriter& out, DataType type, const Registers& words, std::size_t count) {
  const std::size_t in_word = 4 / hal::size_of(type);
  Registers elements;
  for (const Register& word : words) {
    const std::size_t first = elements.size();
    while (elements.size() < std::min(count, first + in_word)) {
      elements.push_back(element_of(out, type, word, elements.size() - first));
    }
    out.remember(packing_key(type, std::span(elements).subspan(first)), {word});
  }
  return elements;
}

Registers pack(PtxWriter& out, DataType type, std::span<const Register> elements) {
  const std::size_t in_word = 4 / hal::size_of(type);
  Registers words;
  for (std::size_t first = 0; first < elements.size(); first += in_word) {
    words.push_back(word_of(out, type, elements.subspan(first, std::min(in_word, elements.size() - first))));
  }
  return words;
}

}  // namespace systole::compiler::cuda
