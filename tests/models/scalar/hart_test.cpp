#include <gtest/gtest.h>

#include <array>
#include <random>

#include "assembler.hpp"
#include "test_image.hpp"

namespace systole::assembler {
namespace {

using Stop = Hart::Stop;

/// What stops a hart that runs one instruction with an address in a0.
std::string fault_of(Word instruction, Address a0 = 0) {
  Hart hart = hart_with({instruction});
  hart.set_x(kA0, a0);
  if (step(hart) == Stop::kAccess) {
    hart.fail_access();
  }
  return step(hart) == Stop::kFault ? describe(hart.fault()) : "no fault";
}

TEST(Hart, TakesOneCycleAnInstructionAndStopsOnTime) {
  Hart hart = hart_with({addi(kA0, kA0, 1), jal(kZero, -4)});
  EXPECT_EQ(hart.run(101_cycles), Stop::kTimeUp);
  EXPECT_EQ(hart.run(50_cycles), Stop::kTimeUp);
  EXPECT_EQ(hart.now(), 101_cycles);
  EXPECT_EQ(hart.instructions_retired(), 101);
  EXPECT_EQ(hart.x(kA0), 51);
  EXPECT_EQ(hart.pc(), kCode + 4);
}

TEST(Hart, WaitsCountAsCyclesButNotAsInstructions) {
  Hart hart = hart_with({kNop, csrr(kA0, kMcycle), csrr(kA1, kMinstret), csrr(kA2, kTime)});
  step(hart);
  hart.advance_to(100_cycles);
  hart.advance_to(7_cycles);
  step(hart, 3);
  EXPECT_EQ(hart.x(kA0), 100);
  EXPECT_EQ(hart.x(kA1), 2);
  EXPECT_EQ(hart.x(kA2), 102);
}

TEST(Hart, WritingACounterLeavesTheTrueCountsAlone) {
  Hart hart = hart_with({csrw(kMcycle, kA0), csrr(kA1, kMcycle), csrw(kMinstret, kA0), csrr(kA2, kMinstret)});
  hart.set_x(kA0, 5000);
  step(hart, 4);
  EXPECT_EQ(hart.x(kA1), 5000);
  EXPECT_EQ(hart.x(kA2), 5000);
  EXPECT_EQ(hart.csr(kTime), 4);
  EXPECT_EQ(hart.instructions_retired(), 4);
}

TEST(Hart, CsrInstructionsSwapSetAndClear) {
  Hart hart = hart_with({csr_op(5, kA0, kMscratch, 12), csr_op(6, kA1, kMscratch, 3), csr_op(3, kA2, kMscratch, kA1)});
  step(hart, 3);
  EXPECT_EQ(hart.x(kA1), 12);
  EXPECT_EQ(hart.x(kA2), 15);
  EXPECT_EQ(hart.csr(kMscratch), 3);
  EXPECT_EQ(hart.csr(kMisa), 0x8000000000001125);
  EXPECT_TRUE(hart.set_csr(kMip, 0xfff) && hart.set_csr(kMie, 0xfff));
  EXPECT_EQ(hart.csr(kMip), 0);
  EXPECT_EQ(hart.mie(), 0x808);
}

TEST(Hart, AnOutsideLoadWaitsForItsValue) {
  Hart hart =
      hart_with({load(kHalf, kA1, kA0, 2), load(kByteUnsigned, kA2, kA0), flw(3, kA0), load(kWord, kZero, kA0)});
  hart.set_x(kA0, kOutside);
  ASSERT_EQ(step(hart, 9), Stop::kAccess);
  ASSERT_EQ(step(hart, 9), Stop::kAccess);
  EXPECT_EQ(hart.access().direction, Direction::kRead);
  EXPECT_EQ(hart.access().address, kOutside + 2);
  EXPECT_EQ(hart.access().size, 2_B);
  EXPECT_EQ(hart.now(), 0_cycles);
  hart.advance_to(20_cycles);
  for (int answered = 0; answered < 4; ++answered) {
    ASSERT_EQ(step(hart), Stop::kAccess);
    hart.complete_access(0x12345678fffe);
  }
  EXPECT_EQ(hart.x(kA1), ~std::uint64_t{1});
  EXPECT_EQ(hart.x(kA2), 0xfe);
  EXPECT_EQ(hart.f(3), 0x5678fffe);
  EXPECT_EQ(hart.x(kZero), 0);
  EXPECT_EQ(hart.now(), 24_cycles);
  EXPECT_EQ(hart.instructions_retired(), 4);
}

TEST(Hart, AnOutsideStoreCarriesItsDataAndTrapsIfRefused) {
  Hart hart = hart_with({addi(kA1, kZero, -1), store(kWord, kA1, kA0, -4)});
  hart.set_x(kA0, kOutside);
  hart.set_csr(kMtvec, kCode + 64);
  ASSERT_EQ(step(hart, 9), Stop::kAccess);
  EXPECT_EQ(hart.access().direction, Direction::kWrite);
  EXPECT_EQ(hart.access().data, 0xffffffff);
  hart.fail_access();
  EXPECT_EQ(hart.pc(), kCode + 64);
  EXPECT_EQ(hart.csr(kMcause), 7);
  EXPECT_EQ(hart.csr(kMtval), kOutside - 4);
  EXPECT_EQ(hart.now(), 2_cycles);
  EXPECT_EQ(hart.instructions_retired(), 1);
}

TEST(Hart, AHandlerReturnsPastAnEcall) {
  Hart hart =
      hart_with({csrsi(kMstatus, 8), kEcall, kEbreak, csrr(kA0, kMepc), addi(kA0, kA0, 4), csrw(kMepc, kA0), kMret});
  hart.set_csr(kMtvec, kCode + 12 + 1);
  step(hart, 2);
  EXPECT_EQ(hart.pc(), kCode + 12) << "exceptions are not vectored";
  EXPECT_EQ(hart.csr(kMcause), 11);
  EXPECT_EQ(hart.csr(kMstatus), 0x3880);
  step(hart, 4);
  EXPECT_EQ(hart.pc(), kCode + 8);
  EXPECT_EQ(hart.csr(kMstatus), 0x3888);
  EXPECT_EQ(hart.instructions_retired(), 5);
}

TEST(Hart, InterruptsAreTakenOnceEnabledAndExternalFirst) {
  Hart hart = hart_with({kNop, csrsi(kMstatus, 8), kNop, kNop});
  hart.set_csr(kMtvec, kCode + 256 + 1);
  hart.set_csr(kMie, 0x808);
  hart.set_interrupt(InterruptLine::kSoftware, true);
  hart.set_interrupt(InterruptLine::kExternal, true);
  step(hart, 3);
  EXPECT_EQ(hart.pc(), kCode + 256 + 44);
  EXPECT_EQ(hart.csr(kMepc), kCode + 8);
  EXPECT_EQ(hart.csr(kMcause), 0x800000000000000b);
  hart.set_interrupt(InterruptLine::kExternal, false);
  hart.set_csr(kMstatus, 8);
  hart.set_csr(kMtvec, kCode + 256);
  step(hart);
  EXPECT_EQ(hart.pc(), kCode + 256);
  EXPECT_EQ(hart.csr(kMcause), 0x8000000000000003);
}

TEST(Hart, WfiSleepsUntilAnEnabledLineRises) {
  Hart hart = hart_with({csrsi(kMie, 8), kWfi, kWfi, kNop});
  EXPECT_EQ(step(hart, 9), Stop::kWaiting);
  hart.set_interrupt(InterruptLine::kExternal, true);
  EXPECT_FALSE(hart.interrupt_enabled(InterruptLine::kExternal));
  EXPECT_EQ(step(hart, 9), Stop::kWaiting);
  EXPECT_EQ(hart.now(), 2_cycles);
  hart.set_interrupt(InterruptLine::kSoftware, true);
  EXPECT_EQ(step(hart, 2), Stop::kTimeUp);
  EXPECT_EQ(hart.pc(), kCode + 16) << "with mstatus.MIE clear it goes on without a trap";
}

TEST(Hart, WithoutAHandlerATrapIsAFaultInWords) {
  EXPECT_EQ(fault_of(0xffffffff), "illegal instruction 0xffffffff");
  EXPECT_EQ(fault_of(0x12342002), "illegal instruction 0x00002002");
  EXPECT_EQ(fault_of(csrw(kMhartid, kA0)), "illegal instruction 0xf1451073");
  EXPECT_EQ(fault_of(0x18002573), "illegal instruction 0x18002573");
  EXPECT_EQ(fault_of(kEbreak), "breakpoint (ebreak)");
  EXPECT_EQ(fault_of(load(kWord, kA1, kA0), 8), "load from 0x8 which nothing answers");
  EXPECT_EQ(fault_of(store(kWord, kA1, kA0), kCode), "store to 0x10000 in instruction memory, which is read-only");
  EXPECT_EQ(fault_of(load(kWord, kA1, kA0), kData - 1),
            "load from 0xfffff which crosses the edge of the core's own memory");
  EXPECT_EQ(fault_of(store(kWord, kA1, kA0), kData + 16381),
            "store to 0x103ffd which crosses the edge of the core's own memory");
  EXPECT_EQ(fault_of(amo(0, kWord, kA1, kA0, kA1), 8), "atomic access to 0x8 outside the core's data memory");
  EXPECT_EQ(fault_of(amo(0, kDouble, kA1, kA0, kA1), kData + 4), "misaligned atomic access to 0x100004");
  EXPECT_EQ(fault_of(jalr(kZero, kA0, 0), 8), "instruction fetch from 0x8 outside the core's own memory");
}

TEST(Hart, ATrapLoopIsAFaultThatNamesBothTraps) {
  Hart hart = hart_with({kNop, kEcall, 0xffffffff});
  hart.set_csr(kMtvec, kCode + 8);
  ASSERT_EQ(step(hart, 99), Stop::kFault);
  EXPECT_EQ(hart.fault().pc, kCode + 4);
  EXPECT_EQ(describe(hart.fault()),
            "environment call (ecall), and the trap handler at 0x10008 itself traps: illegal instruction 0xffffffff");
  EXPECT_EQ(hart.now(), 2_cycles);
  hart.set_pc(kCode);
  EXPECT_EQ(step(hart), Stop::kTimeUp);
}

TEST(Hart, CrossingTheStackLimitIsAFaultEvenWithAHandler) {
  Hart::Config config = kTestHart;
  config.stack_limit = kData + 256;
  for (const Word overflow : {addi(kSp, kSp, -16), store(kDouble, kSp, kSp, -16)}) {
    Hart hart = hart_with({addi(kSp, kSp, 8), lui(kSp, kData >> 12), addi(kSp, kSp, 256), store(kDouble, kSp, kSp),
                           addi(kA0, kSp, -8), store(kDouble, kSp, kA0), overflow},
                          config);
    hart.set_csr(kMtvec, kCode);
    ASSERT_EQ(step(hart, 9), Stop::kFault);
    EXPECT_EQ(describe(hart.fault()), "stack overflow: 0x1000f0 is below the stack's limit");
    EXPECT_EQ(hart.pc(), kCode + 24);
    EXPECT_EQ(hart.x(kSp), kData + 256);
    EXPECT_EQ(hart.instructions_retired(), 6);
  }
}

TEST(Hart, RunsCodeThatItCopiedIntoDataMemory) {
  Hart hart = hart_with({auipc(kA0, 0), load(kDouble, kA2, kA0, 20), store(kDouble, kA2, kA1), jalr(kRa, kA1, 0), kWfi,
                         addi(kA3, kZero, 42), jalr(kZero, kRa, 0)});
  hart.set_x(kA1, kData + 2);
  EXPECT_EQ(step(hart, 99), Stop::kWaiting);
  EXPECT_EQ(hart.x(kA3), 42);
  EXPECT_EQ(hart.now(), 7_cycles);
}

TEST(Hart, DebugAccessesStayWithinItsOwnMemory) {
  Hart hart = hart_with({kNop});
  std::array<Word, 2> words{1, 1};
  const auto bytes = std::as_writable_bytes(std::span(words));
  EXPECT_TRUE(hart.read_memory(kCode, bytes));
  EXPECT_EQ(words, (std::array<Word, 2>{kNop, 0}));
  EXPECT_FALSE(hart.write_memory(kCode, bytes));
  EXPECT_TRUE(hart.write_memory(kData + 16376, bytes));
  EXPECT_FALSE(hart.write_memory(kData + 16377, bytes));
  EXPECT_FALSE(hart.read_memory(kData + 16377, bytes));
}

/// Runs to cycle 2000, with every trap skipping its instruction.
std::vector<std::uint64_t> trace_of(Hart hart, Cycles slice) {
  hart.set_csr(kMtvec, kCode);
  for (unsigned index = 1; index < 32; ++index) {
    hart.set_x(index, kData + 401ULL * index);
  }
  hart.set_pc(kCode + 16);
  for (Stop stop = Stop::kTimeUp; hart.now() < 2000_cycles && stop != Stop::kFault && stop != Stop::kWaiting;) {
    stop = hart.run(std::min(hart.now() + slice, 2000_cycles));
    if (stop == Stop::kAccess) {
      hart.complete_access(hart.access().address);
    }
  }
  std::vector<std::uint64_t> trace{hart.pc(), hart.now().count(), hart.instructions_retired()};
  for (unsigned index = 0; index < 32; ++index) {
    trace.insert(trace.end(), {hart.x(index), hart.f(index)});
  }
  return trace;
}

TEST(Hart, RandomCodeEndsTheSameSteppedOrRun) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::vector<Word> code{csrr(31, kMepc), addi(31, 31, 2), csrw(kMepc, 31), kMret};
    while (code.size() < 256) {
      code.push_back(static_cast<Word>(random()));
    }
    ASSERT_EQ(trace_of(hart_with(code), 1_cycles), trace_of(hart_with(code), 2000_cycles)) << round;
  }
}

}  // namespace
}  // namespace systole::assembler
