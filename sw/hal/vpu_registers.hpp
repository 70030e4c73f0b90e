#pragma once

#include <systole/hal/mxu_registers.hpp>
#include <systole/hal/vpu_code.hpp>

namespace systole::hal {

/// A row-major tile with as many rows as its command. With stride 0, one row serves them all.
struct VpuOperand {
  static constexpr uint64_t kMostCols = 0xff'ffff;

  Address address = 0;
  uint32_t stride = 0;  ///< Bytes.
  uint32_t format = 0;  ///< Type [31:24], columns [23:0].

  constexpr VpuOperand() = default;

  /// What does not fit the fields gives 0 columns, which the unit refuses.
  constexpr VpuOperand(Matrix matrix, uint64_t cols, DataType type)
      : address(matrix.address),
        stride(static_cast<uint32_t>(matrix.stride)),
        format(static_cast<uint32_t>(type) << 24U |
               static_cast<uint32_t>(cols <= kMostCols && matrix.stride == stride ? cols : 0)) {}

  /// Rows that follow one another without a gap.
  static constexpr VpuOperand dense(Address address, uint64_t cols, DataType type) {
    return {{address, cols * size_of(type)}, cols, type};
  }

  constexpr uint64_t cols() const { return format & kMostCols; }
  constexpr DataType type() const { return static_cast<DataType>(format >> 24U); }
};

/// The same 32 bits in every lane.
struct VpuParameter {
  uint32_t bits = 0;

  constexpr VpuParameter() = default;
  // NOLINTBEGIN(google-explicit-constructor): a command lists its parameters as plain numbers
  constexpr VpuParameter(float value) : bits(__builtin_bit_cast(uint32_t, value)) {}
  constexpr VpuParameter(int32_t value) : bits(static_cast<uint32_t>(value)) {}
  constexpr VpuParameter(uint32_t value) : bits(value) {}
  // NOLINTEND(google-explicit-constructor)
};

/// Runs a program on each of `rows` rows. Operands that the program does not name are not looked at.
struct VpuCommand {
  uint32_t program = 0;  ///< Its slot.
  uint32_t rows = 0;
  VpuOperand operands[vpu::kOperands]{};
  VpuParameter parameters[vpu::kParameters]{};
};

namespace vpu {

inline constexpr unsigned kProgramSlots = 64;

/// Added to the slot in `load`: addresses or branches depend on the program's results. A timing-only run then computes
/// them too, wherever all that they come from has a value.
inline constexpr uint64_t kSteers = uint64_t{1} << 32U;

inline constexpr Register kSublanes{"sublanes", 0x040, Access::kRead, "Rows of a vector register."};
inline constexpr Register kLanes{"lanes", 0x048, Access::kRead, "Columns of a vector register."};
inline constexpr Register kRegisters{"registers", 0x050, Access::kRead, "Vector registers."};
inline constexpr Register kCodeAddress{"code_address", 0x060, Access::kReadWrite, "Where the program to load is."};
inline constexpr Register kCodeWords{"code_words", 0x068, Access::kReadWrite, "Its length, in 32-bit words."};
inline constexpr Register kCodeSite{"code_site", 0x070, Access::kReadWrite, "As `site`, for the load."};
inline constexpr Register kLoad{"load", 0x078, Access::kWrite,
                                "Fetches, checks and packs the program into this slot, in no time. Commands already "
                                "queued keep the program they had."};

inline constexpr Register kFields[] = {
    queue::field("job", offsetof(VpuCommand, program), "Rows [63:32], and the program's slot [31:0]."),
    queue::field("operands", offsetof(VpuCommand, operands),
                 "For each: its address; then type [63:56], columns [55:32] and row stride in bytes [31:0].",
                 2 * kOperands),
    queue::field("parameters", offsetof(VpuCommand, parameters), "Two to a register, the first in [31:0].",
                 kParameters / 2),
};

}  // namespace vpu
}  // namespace systole::hal
