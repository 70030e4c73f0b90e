#pragma once

#include <systole/common/strided_range.hpp>
#include <systole/hal/vpu_registers.hpp>
#include <systole/vpu/schedule.hpp>

// How a command's operands meet its program.
namespace systole::vpu {

/// What is wrong with them, if anything. The rest assumes that nothing is.
std::optional<std::string> check_operands(const Code& code, const hal::VpuCommand& command);

/// The bytes of an operand that belong to `count` of the command's rows, from `first`.
StridedRange range_of(const hal::VpuOperand& operand, const OperandUse& use, std::uint64_t first, std::uint64_t count);

Trips trips_of(const Code& code, const hal::VpuCommand& command, unsigned lanes);

}  // namespace systole::vpu
