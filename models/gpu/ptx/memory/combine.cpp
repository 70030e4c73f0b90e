#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <systole/numerics/convert.hpp>
#include <systole/ptx/memory/combine.hpp>
#include <type_traits>

namespace systole::ptx {
namespace {

using Bits = std::uint64_t;

// The NaNs that the chips make, which differ from those of host CPUs.
constexpr std::uint16_t kHalfNan = 0x7fff;
constexpr std::uint32_t kSingleNan = 0x7fff'ffff;
constexpr Bits kDoubleNan = 0xfff8'0000'0000'0000;

template <class T, Reduction kReduction>
Bits reduce_integers(Bits old, Bits first, Bits /*second*/) {
  using Unsigned = std::make_unsigned_t<T>;
  const auto a = static_cast<Unsigned>(old);
  const auto b = static_cast<Unsigned>(first);
  switch (kReduction) {
    case Reduction::kAdd:
      return static_cast<Unsigned>(a + b);
    case Reduction::kMin:
      return static_cast<T>(b) < static_cast<T>(a) ? b : a;
    case Reduction::kMax:
      return static_cast<T>(b) > static_cast<T>(a) ? b : a;
    case Reduction::kIncrement:
      return a >= b ? 0 : a + 1;
    case Reduction::kDecrement:
      return a == 0 || a > b ? b : a - 1;
    case Reduction::kAnd:
      return a & b;
    case Reduction::kOr:
      return a | b;
    default:
      return a ^ b;
  }
}

template <class T>
Bits exchange_element(Bits /*old*/, Bits first, Bits /*second*/) {
  return static_cast<T>(first);
}

template <class T>
Bits compare_and_swap(Bits old, Bits first, Bits second) {
  return static_cast<T>(static_cast<T>(old) == static_cast<T>(first) ? second : old);
}

float single_of(Bits bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }

Bits add_singles(Bits old, Bits first, Bits /*second*/) {
  const float sum = single_of(old) + single_of(first);
  return std::isnan(sum) ? kSingleNan : std::bit_cast<std::uint32_t>(sum);
}

Bits flushed(Bits single) { return (single & 0x7f80'0000U) == 0 ? single & 0x8000'0000U : single; }

Bits add_singles_flushing(Bits old, Bits first, Bits /*second*/) {
  return flushed(add_singles(flushed(old), flushed(first), 0));
}

Bits add_doubles(Bits old, Bits first, Bits /*second*/) {
  constexpr Bits kQuiet = Bits{1} << 51U;
  for (const Bits bits : {old, first}) {
    if (std::isnan(std::bit_cast<double>(bits))) {
      return bits | kQuiet;
    }
  }
  const double sum = std::bit_cast<double>(old) + std::bit_cast<double>(first);
  return std::isnan(sum) ? kDoubleNan : std::bit_cast<Bits>(sum);
}

/// A NaN loses to a number, and -0 is below +0.
double extreme_of(double a, double b, bool least) {
  if (std::isnan(a) || std::isnan(b)) {
    return std::isnan(a) ? b : a;
  }
  const bool a_is_less = a == b ? std::signbit(a) : a < b;
  return a_is_less == least ? a : b;
}

/// A double has over twice the digits, so rounding its sum again gives what one rounding would.
Bits reduce_half(DataType type, Reduction reduction, Bits old, Bits first) {
  using Element = std::array<std::byte, 2>;
  const double a = load_element(type, std::bit_cast<Element>(static_cast<std::uint16_t>(old)).data());
  const double b = load_element(type, std::bit_cast<Element>(static_cast<std::uint16_t>(first)).data());
  const double value = reduction == Reduction::kAdd ? a + b : extreme_of(a, b, reduction == Reduction::kMin);
  if (std::isnan(value)) {
    return kHalfNan;
  }
  Element result{};
  store_element(type, value, result.data());
  return std::bit_cast<std::uint16_t>(result);
}

template <DataType kType, bool kPacked, Reduction kReduction>
Bits reduce_halves(Bits old, Bits first, Bits /*second*/) {
  const Bits high = kPacked ? reduce_half(kType, kReduction, old >> 16U, first >> 16U) : 0;
  return (high << 16U) | reduce_half(kType, kReduction, old, first);
}

template <DataType kType, bool kPacked>
Combine half_combine(Reduction reduction) {
  switch (reduction) {
    case Reduction::kAdd:
      return reduce_halves<kType, kPacked, Reduction::kAdd>;
    case Reduction::kMin:
      return reduce_halves<kType, kPacked, Reduction::kMin>;
    case Reduction::kMax:
      return reduce_halves<kType, kPacked, Reduction::kMax>;
    default:
      return nullptr;
  }
}

template <class T>
Combine bitwise_combine(Reduction reduction) {
  switch (reduction) {
    case Reduction::kAnd:
      return reduce_integers<T, Reduction::kAnd>;
    case Reduction::kOr:
      return reduce_integers<T, Reduction::kOr>;
    case Reduction::kXor:
      return reduce_integers<T, Reduction::kXor>;
    default:
      return nullptr;
  }
}

template <class T>
Combine integer_combine(Reduction reduction) {
  constexpr bool kCounts = std::is_same_v<T, std::uint32_t>;
  switch (reduction) {
    case Reduction::kAdd:
      return reduce_integers<T, Reduction::kAdd>;
    case Reduction::kMin:
      return reduce_integers<T, Reduction::kMin>;
    case Reduction::kMax:
      return reduce_integers<T, Reduction::kMax>;
    case Reduction::kIncrement:
      return kCounts ? Combine{reduce_integers<std::uint32_t, Reduction::kIncrement>} : nullptr;
    case Reduction::kDecrement:
      return kCounts ? Combine{reduce_integers<std::uint32_t, Reduction::kDecrement>} : nullptr;
    default:
      return bitwise_combine<std::make_unsigned_t<T>>(reduction);
  }
}

}  // namespace

Combine combine_for(Reduction reduction, Type type) {
  switch (type) {
    case Type::kB32:
      return bitwise_combine<std::uint32_t>(reduction);
    case Type::kB64:
      return bitwise_combine<std::uint64_t>(reduction);
    case Type::kU32:
      return integer_combine<std::uint32_t>(reduction);
    case Type::kS32:
      return integer_combine<std::int32_t>(reduction);
    case Type::kU64:
      return integer_combine<std::uint64_t>(reduction);
    case Type::kS64:
      return integer_combine<std::int64_t>(reduction);
    case Type::kF16:
      return half_combine<DataType::kF16, false>(reduction);
    case Type::kF16x2:
      return half_combine<DataType::kF16, true>(reduction);
    case Type::kBf16:
      return half_combine<DataType::kBf16, false>(reduction);
    case Type::kBf16x2:
      return half_combine<DataType::kBf16, true>(reduction);
    case Type::kF32:
      return reduction == Reduction::kAdd ? add_singles_flushing : nullptr;
    case Type::kF64:
      return reduction == Reduction::kAdd ? add_doubles : nullptr;
    default:
      return nullptr;
  }
}

Combine combine_in_shared_for(Reduction reduction, Type type) {
  return reduction == Reduction::kAdd && type == Type::kF32 ? add_singles : combine_for(reduction, type);
}

Combine exchange_for(unsigned element_size) {
  switch (element_size) {
    case 2:
      return exchange_element<std::uint16_t>;
    case 4:
      return exchange_element<std::uint32_t>;
    case 8:
      return exchange_element<std::uint64_t>;
    default:
      return nullptr;
  }
}

Combine compare_and_swap_for(unsigned element_size) {
  switch (element_size) {
    case 2:
      return compare_and_swap<std::uint16_t>;
    case 4:
      return compare_and_swap<std::uint32_t>;
    case 8:
      return compare_and_swap<std::uint64_t>;
    default:
      return nullptr;
  }
}

}  // namespace systole::ptx
