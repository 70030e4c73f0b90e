#include <fmt/core.h>

#include <algorithm>
#include <systole/numerics/data_type.hpp>
#include <systole/vpu/job.hpp>

namespace systole::vpu {
namespace {

using Problem = std::optional<std::string>;

/// With the limit on columns, this keeps a command's cycles far within 64 bits.
constexpr std::uint64_t kMostElements = std::uint64_t{1} << 40U;

Problem check_type(DataType type, const OperandUse& use) {
  if (static_cast<unsigned>(type) >= hal::kDataTypes || hal::size_of(type) > 4) {
    return fmt::format("has type {}, which is no type of at most 32 bits", static_cast<unsigned>(type));
  }
  if (hal::is_float(type) != use.is_float) {
    return fmt::format("is {}, but the program uses it as {}", name_of(type), use.is_float ? "floats" : "integers");
  }
  return std::nullopt;
}

Problem check_one(const hal::VpuCommand& command, const hal::VpuOperand& operand, const OperandUse& use) {
  if (operand.cols() == 0 || operand.cols() * command.rows > kMostElements) {
    return "needs from 1 to 16,777,215 columns, at most 2^40 elements, and a stride below 4 GiB";
  }
  if (!use.touched()) {
    return std::nullopt;
  }
  if (Problem problem = check_type(operand.type(), use)) {
    return problem;
  }
  if (use.outside && operand.cols() != 1) {
    return fmt::format("has {} columns, but is used outside a loop, which takes 1", operand.cols());
  }
  for (unsigned i = 0; i < kOperands; ++i) {
    if ((use.loops >> i & 1U) != 0 && command.operands[i].cols() != operand.cols()) {
      return fmt::format("has {} columns, but is used in a loop over the {} of operand {}", operand.cols(),
                         command.operands[i].cols(), i);
    }
  }
  const StridedRange range = range_of(operand, use, 0, command.rows);
  if (!range.valid()) {
    return "runs past the last address";
  }
  if (!use.stores.empty() && command.rows > 1 && operand.stride < range.width.count()) {
    return fmt::format("is stored to, but its rows of {} bytes are only {} apart", range.width.count(), operand.stride);
  }
  return std::nullopt;
}

/// Whether what `read` loads is never something that `written` has stored, however the code is packed.
bool in_place(const Code& code, const hal::VpuCommand& command, unsigned written, unsigned read) {
  const hal::VpuOperand& to = command.operands[written];
  const hal::VpuOperand& from = command.operands[read];
  const OperandUse& use = code.operands[read];
  const std::uint64_t size = hal::size_of(from.type());
  const bool same_rows = command.rows == 1 || (to.stride == from.stride && from.stride >= from.cols() * size);
  return to.address == from.address && same_rows && hal::size_of(to.type()) <= size && !use.transposed &&
         use.stores.empty() && use.loads.back() < code.operands[written].stores.front();
}

Problem check_overlaps(const Code& code, const hal::VpuCommand& command, unsigned written) {
  const StridedRange range = range_of(command.operands[written], code.operands[written], 0, command.rows);
  for (unsigned i = 0; i < kOperands; ++i) {
    if (i != written && code.operands[i].touched() && !in_place(code, command, written, i) &&
        shared_address(range, range_of(command.operands[i], code.operands[i], 0, command.rows))) {
      return fmt::format(
          "operand {} is stored to and overlaps operand {}; in place, the two need the same address and stride, a "
          "result no wider than the input, and every load before the first store",
          written, i);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> check_operands(const Code& code, const hal::VpuCommand& command) {
  if (command.rows == 0) {
    return "rows must be at least 1";
  }
  for (unsigned i = 0; i < kOperands; ++i) {
    const OperandUse& use = code.operands[i];
    if (const Problem problem =
            use.touched() || use.bounds_loop ? check_one(command, command.operands[i], use) : Problem()) {
      return fmt::format("operand {} {}", i, *problem);
    }
  }
  for (unsigned i = 0; i < kOperands; ++i) {
    if (Problem problem = code.operands[i].stores.empty() ? Problem() : check_overlaps(code, command, i)) {
      return problem;
    }
  }
  return std::nullopt;
}

StridedRange range_of(const hal::VpuOperand& operand, const OperandUse& use, std::uint64_t first, std::uint64_t count) {
  const Bytes size{hal::size_of(operand.type())};
  if (use.transposed) {
    return StridedRange::rows(operand.address + first * size.count(), size * count, operand.cols(), operand.stride);
  }
  return StridedRange::rows(operand.address + first * operand.stride, size * operand.cols(),
                            operand.stride == 0 ? 1 : count, operand.stride);
}

Trips trips_of(const Code& code, const hal::VpuCommand& command, unsigned lanes) {
  Trips trips{};
  for (unsigned i = 0; i < kOperands; ++i) {
    trips[i] = code.operands[i].bounds_loop ? ceil_div(command.operands[i].cols(), lanes) : 0;
  }
  return trips;
}

}  // namespace systole::vpu
