#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <systole/common/units.hpp>

namespace systole::ptx {

inline constexpr unsigned kLanes = 32;

/// One bit for each lane of a warp.
using LaneMask = std::uint32_t;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

// clang-format off
enum class Type : std::uint8_t {
  kPred,
  kB1, kB8, kB16, kB32, kB64, kB128,
  kU4, kU8, kU16, kU32, kU64, kU16x2,
  kS4, kS8, kS16, kS32, kS64, kS16x2,
  kE4m3, kE5m2, kE4m3x2, kE5m2x2, kF16, kF16x2, kBf16, kBf16x2, kTf32, kF32, kF64,
};
// clang-format on

/// Like "u32".
std::string_view name_of(Type type);
std::optional<Type> type_named(std::string_view name);
unsigned bits_of(Type type);
constexpr bool is_signed(Type type) { return type >= Type::kS4 && type <= Type::kS16x2; }
constexpr bool is_float(Type type) { return type >= Type::kE4m3; }

enum class Space : std::uint8_t {
  kGeneric,
  kGlobal,
  kShared,  ///< The block's own, or another's of its cluster.
  kLocal,
  kConstant,
  kParameter,  ///< The kernel's. A function's parameters live in local memory.
};

/// A compute capability, like 80 for sm_80.
using Architecture = unsigned;

struct Dim3 {
  std::uint32_t x = 1;
  std::uint32_t y = 1;
  std::uint32_t z = 1;

  bool operator==(const Dim3&) const = default;
  std::uint64_t volume() const { return std::uint64_t{x} * y * z; }
};

/// Where the other spaces show among generic addresses. A global address is its own generic address.
namespace window {

inline constexpr std::uint64_t kSpan = 1ULL << 32U;
inline constexpr Address kShared = 0x7f00'0000'0000;
inline constexpr Address kLocal = kShared + kSpan;
inline constexpr Address kConstant = kLocal + kSpan;
inline constexpr Address kParameter = kConstant + kSpan;

}  // namespace window

/// As on the chips, the first KiB of a block's shared memory is the system's. Variables start after it.
inline constexpr std::uint32_t kSharedStart = 1024;

/// The bits of a shared address from here up are 0 for the block's own memory, else 1 + a rank in its cluster.
inline constexpr unsigned kRankShift = 24;

}  // namespace systole::ptx
