#pragma once

#include <bit>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <systole/ptx/decoder.hpp>

// What the families of arithmetic instructions share. Each family decodes a statement into a Mode and a function of one
// lane, which covers all its forms. vector_forms.hpp has faster functions for the common ones.
namespace systole::ptx::arithmetic {

using Int128 = __int128;
using Uint128 = unsigned __int128;

/// The NaNs that the GPU makes.
inline constexpr std::uint32_t kFloatNan = 0x7fff'ffff;
inline constexpr std::uint64_t kDoubleNan = 0xfff8'0000'0000'0000;
inline constexpr std::uint64_t kQuietBit = 1ULL << 51U;

enum class Rounding : std::uint8_t { kNearestEven, kToZero, kDown, kUp };

// clang-format off
enum class Operation : std::uint8_t {
  kNone, kAdd, kSubtract, kMultiply, kMultiplyAdd, kDivide, kRemainder, kAbsolute, kNegate, kMinimum, kMaximum,
  kDistance, kAverage, kCompare, kAnd, kOr, kXor, kNot, kShiftLeft, kShiftRight,
  kReciprocal, kRoot, kReciprocalRoot, kSine, kCosine, kLogarithm, kPower, kTanh,
};
// clang-format on

enum Flag : std::uint16_t {
  kFlush = 1U << 0U,  ///< .ftz
  kSaturate = 1U << 1U,
  kRelu = 1U << 2U,
  kFinite = 1U << 3U,  ///< .satfinite
  kKeepNan = 1U << 4U,
  kXorSign = 1U << 5U,
  kOutOfBounds = 1U << 6U,
  kIntegral = 1U << 7U,  ///< .rni and the like.
  kClamp = 1U << 8U,
  kPlusOne = 1U << 9U,
  kMinusProduct = 1U << 10U,
  kMinusAddend = 1U << 11U,
};

/// An instruction's modifiers, as Instruction::modes holds them.
struct Mode {
  Type type = Type::kB32;
  Type source = Type::kB32;  ///< Where the first input has a type of its own.
  Type second_source = Type::kB32;
  Operation operation = Operation::kNone;
  Rounding rounding = Rounding::kNearestEven;
  std::uint8_t variant = 0;  ///< Each family gives it a meaning.
  std::uint16_t flags = 0;

  bool has(Flag flag) const { return (flags & flag) != 0; }
  void set(Flag flag, bool on = true) { flags = static_cast<std::uint16_t>(flags | (on ? flag : 0)); }

  /// Sets the flag if the statement has the modifier.
  bool take(Decoder& decoder, std::string_view modifier, Flag flag) {
    set(flag, decoder.take(modifier));
    return has(flag);
  }
};

inline Mode mode_of(const Instruction& instruction) { return std::bit_cast<Mode>(instruction.modes); }

inline constexpr std::array<LaneMask, kLanes> kLaneBits = [] {
  std::array<LaneMask, kLanes> bits{};
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    bits[lane] = 1U << lane;
  }
  return bits;
}();

/// One lane's inputs, in order. Bits beyond an input's type are arbitrary.
struct Lane {
  Mode mode;
  std::uint64_t a = 0;
  std::uint64_t b = 0;
  std::uint64_t c = 0;
  std::uint64_t d = 0;
  bool second_output = false;
};

/// Gives the first output.
using LaneFunction = std::uint64_t (*)(Lane&);

void run_lanes(LaneFunction function, const Instruction& instruction, const Lanes& lanes);

template <LaneFunction kFunction>
void each_lane(const Instruction& instruction, const Lanes& lanes) {
  run_lanes(kFunction, instruction, lanes);
}

std::uint64_t read_lane(const Lanes& lanes, const Operand& operand, unsigned lane);
void write_lane(const Lanes& lanes, const Operand& operand, unsigned lane, std::uint64_t value);

void copy_active(LaneMask active, const std::uint32_t* from, std::uint32_t* to);
void copy_active(LaneMask active, const std::uint64_t* from, std::uint64_t* to);

inline void write_predicate(const Lanes& lanes, const Operand& operand, LaneMask value) {
  LaneMask& predicate = *lanes.at<LaneMask>(operand);
  predicate = (predicate & ~lanes.active) | (value & lanes.active);
}

/// The instruction whose operands are one output and then these inputs.
Instruction build(Decoder& decoder, Execute execute, Mode mode, Cost cost, Type output,
                  std::initializer_list<Type> inputs, Decoder::Fit fit = Decoder::Fit::kExact);

/// Adds the p of `d|p`, and says whether there is one.
bool add_second_output(Decoder& decoder, Instruction& instruction);

/// Like Decoder::take_one_of, but refuses a statement that has none.
std::uint8_t require_one_of(Decoder& decoder, std::initializer_list<std::string_view> modifiers);

/// Takes .clamp or .wrap.
void require_clamp_or_wrap(Decoder& decoder, Mode& mode);

/// Refuses a form that only GPUs after Hopper have.
void refuse_as_later(const Decoder& decoder, std::string_view what);

constexpr std::uint64_t low_bits(unsigned count) { return count >= 64 ? ~0ULL : (1ULL << count) - 1; }

/// The number in the low bits.
constexpr Int128 extend(std::uint64_t value, unsigned bits, bool with_sign) {
  const std::uint64_t top = value << (64 - bits);
  return with_sign ? Int128{static_cast<std::int64_t>(top) >> (64 - bits)} : Int128{top >> (64 - bits)};
}

inline Int128 extend(std::uint64_t value, Type type) { return extend(value, bits_of(type), is_signed(type)); }

/// The nearest number that fits the bits.
constexpr Int128 saturate(Int128 value, unsigned bits, bool with_sign) {
  const Int128 most = low_bits(with_sign ? bits - 1 : bits);
  const Int128 least = with_sign ? -most - 1 : 0;
  if (value < least) {
    return least;
  }
  return value > most ? most : value;
}

constexpr std::uint64_t wrap(Int128 value) { return static_cast<std::uint64_t>(value); }

/// The type of a pair's halves. Any other type is its own element.
Type element_of(Type type);
inline bool is_pair(Type type) { return element_of(type) != type; }

/// Applies a function of 16-bit elements to both halves of the first three inputs, if the mode's type is a pair.
std::uint64_t on_elements(LaneFunction function, Lane& lane);

template <LaneFunction kFunction>
std::uint64_t each_element(Lane& lane) {
  return on_elements(kFunction, lane);
}

}  // namespace systole::ptx::arithmetic
