#include <gtest/gtest.h>

#include <systole/ptx/passes.hpp>

#include "random_routine.hpp"

namespace systole::ptx {
namespace {

void expect_loops_to_nest(const Code& code) {
  std::vector<std::pair<std::size_t, std::size_t>> loops;
  for (std::size_t last = 0; last < code.instructions.size(); ++last) {
    const auto* branch = std::get_if<Branch>(&code.instructions[last].action);
    if (branch != nullptr && branch->target <= last) {
      for (const auto& [start, end] : loops) {
        EXPECT_TRUE(end < branch->target || branch->target <= start);
      }
      loops.emplace_back(branch->target, last);
    }
    if (const auto* jump = std::get_if<Jump>(&code.instructions[last].action)) {
      EXPECT_GT(std::ranges::min(code.jump_tables[jump->table]), last);
    }
  }
}

void expect_sound_storage(const Code& code) {
  std::map<std::uint32_t, Width> widths;
  for (const Instruction& instruction : code.instructions) {
    for (const Operand& reg : instruction.outputs) {
      const std::uint32_t size = reg.width == Width::kPredicate ? 4 : 128 * static_cast<std::uint32_t>(reg.width);
      EXPECT_LT(reg.index, code.registers);
      EXPECT_EQ(reg.offset % std::min(size, 64U), 0U);
      EXPECT_LE(reg.offset + size, code.register_file.count());
      EXPECT_EQ(widths.emplace(reg.offset, reg.width).first->second, reg.width);
    }
  }
}

TEST(Passes, RandomRoutinesKeepTheirMeaningAndReconverge) {
  for (unsigned seed = 0; seed < 400 && !HasFailure(); ++seed) {
    const Routine routine = toy::RandomRoutine(seed).make();
    const toy::Memory meaning = toy::meaning_of(routine);
    for (const bool optimise : {false, true}) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << (optimise ? ", optimised" : ""));
      const Code code = assemble(routine, optimise, seed % 2 == 0 ? 255 : 16);
      toy::Run run = toy::run(code);
      EXPECT_TRUE(run.memory == meaning);
      EXPECT_LE(run.issues[toy::RandomRoutine::kLastLine], 1U);
      expect_loops_to_nest(code);
      expect_sound_storage(code);
    }
  }
}

}  // namespace
}  // namespace systole::ptx
