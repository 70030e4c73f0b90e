#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <systole/ptx/decoder.hpp>

// The modifiers and operands that several families share. Each function checks the architecture for what it takes.
namespace systole::ptx::memory {

inline constexpr Cost kAccessCost{.pipe = Pipe::kLoadStore};
inline constexpr Cost kControlCost{.pipe = Pipe::kControl};
inline constexpr Cost kNoCost{.pipe = Pipe::kNone};

enum class Scope : std::uint8_t { kBlock, kCluster, kGpu, kSystem };

/// Takes a modifier that the instruction must have.
void require(Decoder& decoder, std::string_view modifier);

/// Refuses a form that came after sm_90. `what` is like ".cp_mask".
void refuse_as_later(const Decoder& decoder, std::string_view what);

/// .shared or .shared::cta.
bool take_own_shared(Decoder& decoder);

/// Those, or .shared::cluster.
bool take_any_shared(Decoder& decoder);

/// .global, any shared space, or else generic.
Space take_global_or_shared(Decoder& decoder);

std::optional<Scope> take_scope(Decoder& decoder);

/// 1 without .v2, .v4 or .v8.
std::size_t take_vector(Decoder& decoder);

Reduction take_reduction(Decoder& decoder);

/// One of those to which the reduction applies, with the .noftz that goes with it.
Type take_reduced_type(Decoder& decoder, Reduction reduction);

/// Refuses the types that an asynchronous reduction into another block's shared memory lacks.
void check_remote_reduction(const Decoder& decoder, Reduction reduction, Type type);

/// .L2::64B and its like, which change nothing here.
bool take_prefetch_size(Decoder& decoder);

/// .L2::cache_hint, with the policy, which is the last operand and changes nothing here.
bool take_cache_policy(Decoder& decoder);

/// The bytes of one element of a Load, Store or Atomic. A .b128 is two elements.
std::uint8_t element_size_of(Type type);

Place place_of(const Decoder::AddressOperand& address);

void emit_fence(Decoder& decoder, Scope scope);

/// Tells the mbarrier at that operand of the bytes that st.async or red.async has written.
void emit_completion(Decoder& decoder, std::size_t operand, Space space, std::size_t bytes);

/// Takes the space and the completion mechanism of st.async or red.async.
Space take_remote_space(Decoder& decoder);

}  // namespace systole::ptx::memory
