#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <systole/ptx/actions.hpp>
#include <systole/ptx/types.hpp>
#include <vector>

namespace systole::ptx {

/// How a warp stores a register. A narrower value sits in the low bits of its lane; readers ignore the rest.
enum class Width : std::uint8_t {
  kPredicate,  ///< One LaneMask.
  kNarrow,     ///< 32 lanes of 32 bits.
  kWide,       ///< 32 lanes of 64 bits.
};

inline Width width_of(Type type) {
  if (type == Type::kPred) {
    return Width::kPredicate;
  }
  return bits_of(type) > 32 ? Width::kWide : Width::kNarrow;
}

/// A register, or a constant that is stored like one, the same in every lane.
struct Operand {
  std::uint32_t index = 0;   ///< Among the registers, or the constants. Allocation renumbers the registers.
  std::uint32_t offset = 0;  ///< Bytes into the register file, or the constant pool. Allocation sets it.
  Width width = Width::kNarrow;
  bool constant = false;

  bool operator==(const Operand&) const = default;
};

/// A guest's mistake, found while executing an instruction. The SM adds the block, the warp and the line.
class Fault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// One warp's registers, as an instruction sees them. Outputs may be the same registers as inputs.
struct Lanes {
  std::array<std::byte*, 2> files{};    ///< The registers, then the constants, each aligned to 64 bytes.
  LaneMask active = kAllLanes;          ///< Never empty. No other lane of an output may change.
  std::span<const std::byte> shared{};  ///< The block's, from address 0, for wgmma.

  /// T is std::uint32_t for a narrow operand, std::uint64_t for a wide one, and LaneMask for a predicate.
  template <class T>
  T* at(const Operand& operand) const {
    return reinterpret_cast<T*>(files[operand.constant ? 1 : 0] + operand.offset);
  }
};

enum class Pipe : std::uint8_t {
  kNone,       ///< Machine code has no such instruction, so it takes no time.
  kFloat,      ///< f32 sums and products.
  kMultiply,   ///< Integer products, on part of the f32 lanes.
  kInteger,    ///< Sums, logic, shifts, comparisons, selections, minima and packing.
  kHalf,       ///< f16 and bf16.
  kDouble,     ///< f64.
  kSpecial,    ///< Transcendentals, bit counts and most conversions.
  kTensor,     ///< Timed by Instruction::product.
  kLoadStore,  ///< Memory, and shuffles.
  kControl,    ///< Branches, barriers and votes.
};
inline constexpr std::size_t kPipes = 10;

/// The machine instructions that ptxas makes of one PTX instruction.
struct Cost {
  Pipe pipe = Pipe::kInteger;
  std::uint16_t count = 1;   ///< On that pipe.
  std::uint16_t others = 0;  ///< Plain arithmetic around them.
  std::uint16_t depth = 1;   ///< The longest chain of them all in which each needs the one before.
};

/// One warp's share of a matrix product.
struct Product {
  Type type = Type::kF16;  ///< Of A.
  std::uint32_t multiply_adds = 0;
  std::uint32_t shared_bytes = 0;  ///< A quarter of what a wgmma reads.
  bool sparse = false;             ///< Half of the multiply-adds are with zeros, and skipped.
};

/// What the passes may know of a Compute. Each but kNone has one output.
enum class Idiom : std::uint8_t {
  kNone,
  kMove,           ///< A copy between operands of one width.
  kAdd,            ///< Of two 32-bit or two 64-bit integers, wrapping.
  kSubtract,       ///< Likewise.
  kMultiply,       ///< mul.lo or mul.wide.
  kShiftLeft,      ///< Of 32 or 64 bits.
  kExtend,         ///< A 32-bit integer to 64 bits.
  kLogic,          ///< and, xor or not, on bits or on predicates.
  kOr,             ///< Likewise.
  kCompare,        ///< setp with two inputs and one output.
  kFloatMultiply,  ///< With no rounding named, so that ptxas may fuse it with a sum.
  kFloatAdd,       ///< add or sub, likewise.
  kFloatSign,      ///< neg or abs, which machine code has as a mark on an operand.
};

/// Which other lanes an instruction involves.
enum class Company : std::uint8_t {
  kNone,
  kActive,   ///< It sees which lanes are active, so it must stay where it is.
  kMembers,  ///< It waits for the lanes that its last input names, and may read their registers.
  kWarp,     ///< .aligned: the same, for the whole warp.
};

struct Instruction;
using Execute = void (*)(const Instruction&, const Lanes&);

/// One PTX instruction, decoded, or a part of one.
struct Instruction {
  Action action = Compute{};
  Execute execute = nullptr;             ///< For Compute and GroupProduct.
  std::array<std::uint32_t, 2> modes{};  ///< Whatever `execute` needs besides its operands.
  std::vector<Operand> outputs{};
  std::vector<Operand> inputs{};  ///< Every register that it reads, accumulators too.
  Cost cost{};
  Product product{};
  Idiom idiom = Idiom::kNone;
  Company company = Company::kNone;

  // The decoder fills in the rest.
  std::optional<Operand> guard{};
  bool guard_negated = false;
  std::uint32_t line = 0;  ///< In the PTX file.
};

}  // namespace systole::ptx
