#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <systole/hal/vpu_code.hpp>
#include <systole/vpu/vpu_config.hpp>

namespace systole::vpu {

using hal::vpu::kOperands;
using hal::vpu::Op;

enum class Slot : std::uint8_t { kAlu, kLoad, kStore, kTranscendental, kCrossLane, kNone };

inline constexpr std::array kSlots{Slot::kAlu, Slot::kLoad, Slot::kStore, Slot::kTranscendental, Slot::kCrossLane};

template <class T>
using PerSlot = std::array<T, kSlots.size()>;

constexpr std::size_t index_of(Slot slot) { return static_cast<std::size_t>(slot); }

struct OpInfo {
  Op op;
  std::string_view name;
  unsigned sources;  ///< How many of its fields, from a on, name values.
  Slot slot;
};

/// Null for a number that is no operation.
const OpInfo* info_of(Op op);

/// What an accumulator starts from, for the operations that can accumulate.
std::optional<std::uint32_t> identity_of(Op op);

const VpuSlots& slots_of(const VpuConfig& config, Slot slot);

/// Throws InputError for a machine that cannot be built.
void check(const VpuConfig& config, std::string_view who);

}  // namespace systole::vpu
