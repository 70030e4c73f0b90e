#pragma once

#include <stdint.h>

/// Unpacked vector code, as the builder writes it and the VPU's loader reads it.
namespace systole::hal::vpu {

inline constexpr unsigned kMostWords = 256;
inline constexpr unsigned kOperands = 10;
inline constexpr unsigned kParameters = 8;

// clang-format off
enum class Op : uint8_t {
  kConstant = 1,  ///< Its value is the next word.
  kParameter,     ///< Number a.
  kLoop,          ///< Over the columns of operand a, up to kEnd.
  kEnd,
  kLoad,          ///< Operand a, with flags b.
  kStore,         ///< Value a to operand b, with flags c.
  kRow, kColumn,
  kAccumulate,    ///< Folds value a into an accumulator, by operation b. Only kReduce reads it, after the loop.
  kReduce,
  kRotate,        ///< Value a, by b + 256 c lanes.
  kBroadcast,     ///< Lane b + 256 c of value a.
  kTranspose,     ///< Never in a program: the packer adds it to a transposed load.

  // From here on, a, b and c name values, and lanes are independent.
  kSelect,
  kFAdd, kFSub, kFMul, kFMax, kFMin, kFNeg, kFAbs, kCopySign, kFloor, kCeil, kTrunc, kRound,
  kFEq, kFNe, kFLt, kFLe,
  kAdd, kSub, kMul, kMax, kMin, kMaxU, kMinU,
  kEq, kNe, kLt, kLe, kLtU, kLeU,
  kAnd, kOr, kXor, kShl, kShr, kShrU, kPopcount, kClz,
  kToFloat, kToFloatU, kToInt, kToIntU, kBits, kRoundBf16,
  kDiv, kDivU, kRem, kRemU, kFDiv, kFRem, kReciprocal, kSqrt, kRsqrt, kCbrt,
  kExp, kExp2, kExpm1, kLog, kLog2, kLog1p, kPow, kTanh, kLogistic, kErf, kSin, kCos, kTan, kAtan2,
};
// clang-format on

// Flags of loads and stores.
inline constexpr uint8_t kFloat = 1;
inline constexpr uint8_t kTransposed = 2;

/// One word. A value is named by the index of the word that makes it.
struct Instruction {
  Op op{};
  uint8_t a = 0;
  uint8_t b = 0;
  uint8_t c = 0;
};

template <unsigned kWords>
struct Program {
  Instruction words[kWords];

  constexpr const Instruction* data() const { return words; }
  constexpr unsigned size() const { return kWords; }
};

}  // namespace systole::hal::vpu
