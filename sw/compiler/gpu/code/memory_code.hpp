#pragma once

#include <span>
#include <systole/compiler/gpu/code/index.hpp>
#include <systole/numerics/data_type.hpp>

// Loads and stores. Addresses count bytes.
namespace systole::compiler::cuda {

enum class Space : std::uint8_t { kGlobal, kShared };

/// The most that one thread moves with one instruction.
inline constexpr std::uint64_t kWidestAccess = 16;

/// Gives zeros where the guard fails. Global memory is read once: a kernel must not read what it has written there.
Registers load_words(PtxWriter& out, Space space, const Index& address, std::uint64_t bytes, const Guard& guard = {});
void store_words(PtxWriter& out, Space space, const Index& address, std::uint64_t bytes, const Registers& words,
                 const Guard& guard = {});

/// An element for each address. Aligned neighbours, in whatever order, move together.
Registers load_elements(PtxWriter& out, Space space, DataType type, std::span<const Index> addresses);

/// With a guard for each address, or none.
void store_elements(PtxWriter& out, Space space, DataType type, std::span<const Index> addresses,
                    std::span<const Register> elements, std::span<const Guard> guards = {});

}  // namespace systole::compiler::cuda
