#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/vpu/operations.hpp>

namespace systole::vpu {
namespace {

constexpr std::array kOps{
    OpInfo{Op::kConstant, "constant", 0, Slot::kNone},
    OpInfo{Op::kParameter, "parameter", 0, Slot::kNone},
    OpInfo{Op::kLoop, "loop", 0, Slot::kNone},
    OpInfo{Op::kEnd, "end", 0, Slot::kNone},
    OpInfo{Op::kLoad, "load", 0, Slot::kLoad},
    OpInfo{Op::kStore, "store", 1, Slot::kStore},
    OpInfo{Op::kRow, "row", 0, Slot::kAlu},
    OpInfo{Op::kColumn, "column", 0, Slot::kAlu},
    OpInfo{Op::kAccumulate, "accumulate", 1, Slot::kAlu},
    OpInfo{Op::kReduce, "reduce", 1, Slot::kCrossLane},
    OpInfo{Op::kRotate, "rotate", 1, Slot::kCrossLane},
    OpInfo{Op::kBroadcast, "broadcast", 1, Slot::kCrossLane},
    OpInfo{Op::kTranspose, "transpose", 1, Slot::kCrossLane},
    OpInfo{Op::kSelect, "select", 3, Slot::kAlu},
    OpInfo{Op::kFAdd, "fadd", 2, Slot::kAlu},
    OpInfo{Op::kFSub, "fsub", 2, Slot::kAlu},
    OpInfo{Op::kFMul, "fmul", 2, Slot::kAlu},
    OpInfo{Op::kFMax, "fmax", 2, Slot::kAlu},
    OpInfo{Op::kFMin, "fmin", 2, Slot::kAlu},
    OpInfo{Op::kFNeg, "fneg", 1, Slot::kAlu},
    OpInfo{Op::kFAbs, "fabs", 1, Slot::kAlu},
    OpInfo{Op::kCopySign, "copysign", 2, Slot::kAlu},
    OpInfo{Op::kFloor, "floor", 1, Slot::kAlu},
    OpInfo{Op::kCeil, "ceil", 1, Slot::kAlu},
    OpInfo{Op::kTrunc, "trunc", 1, Slot::kAlu},
    OpInfo{Op::kRound, "round", 1, Slot::kAlu},
    OpInfo{Op::kFEq, "feq", 2, Slot::kAlu},
    OpInfo{Op::kFNe, "fne", 2, Slot::kAlu},
    OpInfo{Op::kFLt, "flt", 2, Slot::kAlu},
    OpInfo{Op::kFLe, "fle", 2, Slot::kAlu},
    OpInfo{Op::kAdd, "add", 2, Slot::kAlu},
    OpInfo{Op::kSub, "sub", 2, Slot::kAlu},
    OpInfo{Op::kMul, "mul", 2, Slot::kAlu},
    OpInfo{Op::kMax, "max", 2, Slot::kAlu},
    OpInfo{Op::kMin, "min", 2, Slot::kAlu},
    OpInfo{Op::kMaxU, "maxu", 2, Slot::kAlu},
    OpInfo{Op::kMinU, "minu", 2, Slot::kAlu},
    OpInfo{Op::kEq, "eq", 2, Slot::kAlu},
    OpInfo{Op::kNe, "ne", 2, Slot::kAlu},
    OpInfo{Op::kLt, "lt", 2, Slot::kAlu},
    OpInfo{Op::kLe, "le", 2, Slot::kAlu},
    OpInfo{Op::kLtU, "ltu", 2, Slot::kAlu},
    OpInfo{Op::kLeU, "leu", 2, Slot::kAlu},
    OpInfo{Op::kAnd, "and", 2, Slot::kAlu},
    OpInfo{Op::kOr, "or", 2, Slot::kAlu},
    OpInfo{Op::kXor, "xor", 2, Slot::kAlu},
    OpInfo{Op::kShl, "shl", 2, Slot::kAlu},
    OpInfo{Op::kShr, "shr", 2, Slot::kAlu},
    OpInfo{Op::kShrU, "shru", 2, Slot::kAlu},
    OpInfo{Op::kPopcount, "popcount", 1, Slot::kAlu},
    OpInfo{Op::kClz, "clz", 1, Slot::kAlu},
    OpInfo{Op::kToFloat, "tofloat", 1, Slot::kAlu},
    OpInfo{Op::kToFloatU, "tofloatu", 1, Slot::kAlu},
    OpInfo{Op::kToInt, "toint", 1, Slot::kAlu},
    OpInfo{Op::kToIntU, "tointu", 1, Slot::kAlu},
    OpInfo{Op::kBits, "bits", 1, Slot::kAlu},
    OpInfo{Op::kRoundBf16, "roundbf16", 1, Slot::kAlu},
    OpInfo{Op::kDiv, "div", 2, Slot::kTranscendental},
    OpInfo{Op::kDivU, "divu", 2, Slot::kTranscendental},
    OpInfo{Op::kRem, "rem", 2, Slot::kTranscendental},
    OpInfo{Op::kRemU, "remu", 2, Slot::kTranscendental},
    OpInfo{Op::kFDiv, "fdiv", 2, Slot::kTranscendental},
    OpInfo{Op::kFRem, "frem", 2, Slot::kTranscendental},
    OpInfo{Op::kReciprocal, "reciprocal", 1, Slot::kTranscendental},
    OpInfo{Op::kSqrt, "sqrt", 1, Slot::kTranscendental},
    OpInfo{Op::kRsqrt, "rsqrt", 1, Slot::kTranscendental},
    OpInfo{Op::kCbrt, "cbrt", 1, Slot::kTranscendental},
    OpInfo{Op::kExp, "exp", 1, Slot::kTranscendental},
    OpInfo{Op::kExp2, "exp2", 1, Slot::kTranscendental},
    OpInfo{Op::kExpm1, "expm1", 1, Slot::kTranscendental},
    OpInfo{Op::kLog, "log", 1, Slot::kTranscendental},
    OpInfo{Op::kLog2, "log2", 1, Slot::kTranscendental},
    OpInfo{Op::kLog1p, "log1p", 1, Slot::kTranscendental},
    OpInfo{Op::kPow, "pow", 2, Slot::kTranscendental},
    OpInfo{Op::kTanh, "tanh", 1, Slot::kTranscendental},
    OpInfo{Op::kLogistic, "logistic", 1, Slot::kTranscendental},
    OpInfo{Op::kErf, "erf", 1, Slot::kTranscendental},
    OpInfo{Op::kSin, "sin", 1, Slot::kTranscendental},
    OpInfo{Op::kCos, "cos", 1, Slot::kTranscendental},
    OpInfo{Op::kTan, "tan", 1, Slot::kTranscendental},
    OpInfo{Op::kAtan2, "atan2", 2, Slot::kTranscendental},
};

static_assert([] {
  std::size_t next = 1;
  return std::ranges::all_of(kOps, [&](const OpInfo& info) { return static_cast<std::size_t>(info.op) == next++; });
}());

}  // namespace

const OpInfo* info_of(Op op) {
  const std::size_t index = static_cast<std::size_t>(op) - 1;
  return index < kOps.size() ? &kOps[index] : nullptr;
}

std::optional<std::uint32_t> identity_of(Op op) {
  switch (op) {
    case Op::kFAdd:
    case Op::kMax:
      return 0x8000'0000;
    case Op::kFMul:
      return 0x3f80'0000;
    case Op::kFMax:
      return 0xff80'0000;
    case Op::kFMin:
      return 0x7f80'0000;
    case Op::kAdd:
    case Op::kMaxU:
    case Op::kOr:
    case Op::kXor:
      return 0;
    case Op::kMul:
      return 1;
    case Op::kMin:
      return 0x7fff'ffff;
    case Op::kMinU:
    case Op::kAnd:
      return 0xffff'ffff;
    default:
      return std::nullopt;
  }
}

const VpuSlots& slots_of(const VpuConfig& config, Slot slot) {
  constexpr std::array kMembers{&VpuConfig::alu, &VpuConfig::load, &VpuConfig::store, &VpuConfig::transcendental,
                                &VpuConfig::cross_lane};
  return config.*kMembers[index_of(slot)];
}

void check(const VpuConfig& config, std::string_view who) {
  require(config.sublanes >= 1 && config.sublanes <= 1024, who, "sublanes must be from 1 to 1024");
  require(config.lanes >= 1 && config.lanes <= 4096, who, "lanes must be from 1 to 4096");
  require(config.registers >= 4 && config.registers <= 1024, who, "registers must be from 4 to 1024");
  for (const Slot slot : kSlots) {
    const auto& [count, latency] = slots_of(config, slot);
    require(count >= 1 && count <= 64, who, "each kind of slot must number from 1 to 64");
    require(latency >= 1_cycles && latency <= 1024_cycles, who, "each slot's latency must be from 1 to 1024 cycles");
  }
}

}  // namespace systole::vpu
