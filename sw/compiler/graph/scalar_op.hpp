#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <systole/numerics/data_type.hpp>

namespace systole::compiler {

/// What happens to one element. Every element is held in 32 bits: a float of any type as an f32, an i8 or a u8 widened,
/// a bool as 0 or 1. There are no 64-bit types. Only kConvert rounds to a narrower float or wraps to a narrower
/// integer.
///
/// Operands have the result's type, but for kConvert, kBitcast, comparisons and kSelect's first.
// clang-format off
enum class ScalarOp : std::uint8_t {
  kConvert,  ///< To a float: nearest even. Float to i32 or u32: truncates, saturates, NaN gives 0. To bool: whether not 0.
  kBitcast,  ///< Among f32, i32 and u32.
  kSelect,
  kEq, kNe, kLt, kLe,                  // Not of bools. With a NaN only kNe holds.
  kAdd, kSub, kMul, kMax, kMin,        // Not of bools. A NaN wins kMax and kMin.
  kDiv, kRem,                          // Truncating. For integers, x / 0 is all ones and x % 0 is x.
  kAnd, kOr, kXor,                     // Of integers and bools.
  kShl, kShr, kPopcount, kClz,         // kShr is arithmetic for i32. Shifts by 32 or more, unsigned, shift all out.
  // Of floats only.
  kNeg, kAbs, kCopySign, kFloor, kCeil, kTrunc, kRoundEven,
  kSqrt, kRsqrt, kCbrt, kExp, kExpm1, kLog, kLog1p, kPow, kTanh, kLogistic, kErf, kSin, kCos, kTan, kAtan2,
};
// clang-format on

/// Like "add".
std::string_view name_of(ScalarOp op);
unsigned arity_of(ScalarOp op);

/// The 32 bits that hold `value` once it is rounded or saturated to the type, and the reverse.
std::uint32_t bits_of(DataType type, double value);
double value_of(DataType type, std::uint32_t bits);

/// For kAdd, kMul, kMax, kMin, kAnd, kOr and kXor: what leaves any value of the type as it is.
std::uint32_t identity_of(ScalarOp op, DataType type);

/// `from` is the last operand's type. Gives nothing for functions whose last bit differs among machines.
std::optional<std::uint32_t> fold(ScalarOp op, DataType from, DataType to, std::span<const std::uint32_t> operands);

}  // namespace systole::compiler
