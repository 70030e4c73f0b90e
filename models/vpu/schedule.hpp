#pragma once

#include <systole/vpu/code.hpp>

namespace systole::vpu {

/// The registers that one row of each operand fills.
using Trips = std::array<std::uint64_t, kOperands>;

struct Register {
  enum class Kind : std::uint8_t {
    kNone,
    kScalar,  ///< The constant or parameter at word `number`.
    kFixed,
    kRotating,  ///< In iteration i, rotating register (number - i) mod their count.
  };

  Kind kind = Kind::kNone;
  unsigned number = 0;
};

/// A step, for one register's worth of the tile, in a slot of a bundle.
struct Operation {
  Op op{};
  std::uint8_t word = 0;
  unsigned group = 0;   ///< Which of the row groups that are worked on together.
  unsigned column = 0;  ///< Which trip of its loop, if that is unrolled.
  unsigned time = 0;    ///< From the start of its iteration.
  Register result{};
  boost::container::static_vector<Register, 3> sources{};  ///< An accumulator comes last.
};

/// A software pipeline: an iteration starts every `interval` cycles, and has its last result `length` cycles later.
struct Stage {
  std::optional<unsigned> loop{};  ///< The operand whose trips are its iterations.
  unsigned interval = 0;
  unsigned length = 0;
  std::vector<Operation> operations{};

  Cycles cycles(std::uint64_t iterations) const { return Cycles{(iterations - 1) * interval + length}; }
};

/// Packed code. A row group is `sublanes` rows, and a pass is `jam` row groups.
struct Schedule {
  /// Unrolled, it has one stage with the column loops written out, whose iterations are the passes. Otherwise each
  /// pass runs a stage for each section, one after another.
  bool unrolled = false;
  unsigned jam = 1;
  unsigned fixed_registers = 0;  ///< They carry values between stages. All others rotate.
  std::vector<Stage> stages{};

  Cycles cycles(std::uint64_t groups, const Trips& trips) const {
    const std::uint64_t passes = ceil_div(groups, jam);
    Cycles total;
    for (const Stage& stage : stages) {
      total += unrolled ? stage.cycles(passes) : stage.cycles(stage.loop ? trips[*stage.loop] : 1) * passes;
    }
    return total;
  }
};

/// One instruction a line.
std::string disassemble(const Code& code);

/// One bundle of each stage's steady state a line. `@n` marks an operation of the iteration begun n intervals before.
std::string disassemble(const Code& code, const Schedule& schedule);

}  // namespace systole::vpu
