#include <gtest/gtest.h>

#include <array>
#include <random>
#include <systole/scalar/isa/instruction.hpp>

#include "../assembler.hpp"
#include "../test_image.hpp"

namespace systole::assembler {
namespace {

using I64 = std::int64_t;
using U64 = std::uint64_t;
__extension__ using I128 = __int128;

constexpr I64 kMin = INT64_MIN;

I64 result(Hart& hart, I64 a1, I64 a2) {
  hart.set_pc(kCode);
  hart.set_x(kA1, static_cast<U64>(a1));
  hart.set_x(kA2, static_cast<U64>(a2));
  EXPECT_EQ(step(hart), Hart::Stop::kTimeUp);
  return static_cast<I64>(hart.x(kA0));
}

I64 result(Word instruction, I64 a1, I64 a2 = 0) {
  Hart hart = hart_with({instruction});
  return result(hart, a1, a2);
}

Word op64(Word funct3, Word funct7) { return op(funct3, funct7, kA0, kA1, kA2); }
Word op32(Word funct3, Word funct7) { return r_type(0x3b, funct3, funct7, kA0, kA1, kA2); }

TEST(IntegerInstructions, ImmediatesAreSignExtended) {
  EXPECT_EQ(result(addi(kA0, kA1, -2048), 48), -2000);
  EXPECT_EQ(result(op_imm(2, kA0, kA1, -1), 5), 0);
  EXPECT_EQ(result(op_imm(3, kA0, kA1, -1), 5), 1);
  EXPECT_EQ(result(op_imm(4, kA0, kA1, -1), 5), -6);
  EXPECT_EQ(result(op_imm(6, kA0, kA1, -16), 5), -11);
  EXPECT_EQ(result(op_imm(7, kA0, kA1, -16), 0x1234), 0x1230);
  EXPECT_EQ(result(op_imm(5, kA0, kA1, 0x400 + 62), kMin), -2);
  EXPECT_EQ(result(i_type(0x1b, 0, kA0, kA1, 1), 0x7fffffff), -0x80000000LL);
  EXPECT_EQ(result(lui(kA0, 0xfffff), 0), -4096);
  EXPECT_EQ(result(auipc(kA0, 0xfffff), 0), 0xf000);
}

TEST(IntegerInstructions, DivisionByZeroAndOverflowGiveTheSpecifiedValues) {
  EXPECT_EQ(result(op64(4, 1), 7, 0), -1);
  EXPECT_EQ(result(op64(5, 1), 7, 0), -1);
  EXPECT_EQ(result(op64(6, 1), -7, 0), -7);
  EXPECT_EQ(result(op64(4, 1), kMin, -1), kMin);
  EXPECT_EQ(result(op64(6, 1), kMin, -1), 0);
  EXPECT_EQ(result(op32(4, 1), 0x80000000, -1), -0x80000000LL);
  EXPECT_EQ(result(op32(5, 1), 7, 1LL << 32), -1);
  EXPECT_EQ(result(op32(7, 1), 0xfffffffe, 0), -2);
}

TEST(IntegerInstructions, AgreeWithWideHostArithmetic) {
  // In 128 bits nothing overflows, and each result is then cut to the instruction's width.
  static constexpr auto u = [](I128 a) { return a & UINT64_MAX; };
  static constexpr auto uw = [](I128 a) { return a & UINT32_MAX; };
  static constexpr auto w = [](I128 a) -> I128 { return static_cast<std::int32_t>(a); };
  const std::vector<std::pair<Word, I128 (*)(I128, I128)>> rows{
      {op64(0, 0), [](I128 a, I128 b) { return a + b; }},
      {op64(0, 0x20), [](I128 a, I128 b) { return a - b; }},
      {op64(1, 0), [](I128 a, I128 b) { return a << (b & 63); }},
      {op64(2, 0), [](I128 a, I128 b) { return I128{a < b}; }},
      {op64(3, 0), [](I128 a, I128 b) { return I128{u(a) < u(b)}; }},
      {op64(4, 0), [](I128 a, I128 b) { return a ^ b; }},
      {op64(5, 0), [](I128 a, I128 b) { return u(a) >> (b & 63); }},
      {op64(5, 0x20), [](I128 a, I128 b) { return a >> (b & 63); }},
      {op64(6, 0), [](I128 a, I128 b) { return a | b; }},
      {op64(7, 0), [](I128 a, I128 b) { return a & b; }},
      {op32(0, 0), [](I128 a, I128 b) { return w(a + b); }},
      {op32(0, 0x20), [](I128 a, I128 b) { return w(a - b); }},
      {op32(1, 0), [](I128 a, I128 b) { return w(a << (b & 31)); }},
      {op32(5, 0), [](I128 a, I128 b) { return w(uw(a) >> (b & 31)); }},
      {op32(5, 0x20), [](I128 a, I128 b) { return w(a) >> (b & 31); }},
      {op64(0, 1), [](I128 a, I128 b) { return a * b; }},
      {op64(1, 1), [](I128 a, I128 b) { return a * b >> 64; }},
      {op64(2, 1), [](I128 a, I128 b) { return a * u(b) >> 64; }},
      {op64(3, 1), [](I128 a, I128 b) { return (a * u(b) >> 64) + (a < 0 ? u(b) : 0); }},
      {op64(4, 1), [](I128 a, I128 b) { return a / b; }},
      {op64(5, 1), [](I128 a, I128 b) { return u(a) / u(b); }},
      {op64(6, 1), [](I128 a, I128 b) { return a % b; }},
      {op64(7, 1), [](I128 a, I128 b) { return u(a) % u(b); }},
      {op32(0, 1), [](I128 a, I128 b) { return w(a * b); }},
      {op32(4, 1), [](I128 a, I128 b) { return w(w(a) / w(b)); }},
      {op32(5, 1), [](I128 a, I128 b) { return w(uw(a) / uw(b)); }},
      {op32(6, 1), [](I128 a, I128 b) { return w(a) % w(b); }},
      {op32(7, 1), [](I128 a, I128 b) { return w(uw(a) % uw(b)); }},
  };
  std::mt19937_64 random(2);
  const auto draw = [&] {
    const auto value = static_cast<I64>(random());
    return value >> (random() % 64);
  };
  for (const auto& [instruction, expected] : rows) {
    Hart hart = hart_with({instruction});
    for (int round = 0; round < 2000; ++round) {
      const I64 a = draw();
      const I64 b = draw();
      if (w(b) != 0) {
        ASSERT_EQ(result(hart, a, b), static_cast<I64>(expected(a, b)))
            << std::hex << instruction << ' ' << a << ' ' << b;
      }
    }
  }
}

TEST(IntegerInstructions, BranchesAndJumpsReachTheirWholeRange) {
  const auto distance = [](Word instruction, I64 a1, I64 a2) {
    Hart hart = hart_with({instruction});
    result(hart, a1, a2);
    return static_cast<I64>(hart.pc() - kCode);
  };
  for (const auto& [funct3, taken] : {std::pair{0U, false}, {1, true}, {4, true}, {5, false}, {6, false}, {7, true}}) {
    EXPECT_EQ(distance(branch(funct3, kA1, kA2, -4096), -1, 1), taken ? -4096 : 4) << funct3;
  }
  EXPECT_EQ(distance(branch(5, kA1, kA2, 4094), 3, 3), 4094);
  EXPECT_EQ(distance(jal(kA0, 0xffffe), 0, 0), 0xffffe);
  EXPECT_EQ(distance(jalr(kA1, kA1, -3), kCode + 100, 0), 96);
  EXPECT_EQ(result(jal(kA0, 64), 0), kCode + 4);
}

TEST(IntegerInstructions, MisalignedLoadsExtendAsTheirWidthSays) {
  constexpr std::array<I64, 7> kExpected{-0x7f, -0x7d7f, -0x7b7c7d7f, -0x7778797a7b7c7d7f, 0x81, 0x8281, 0x84838281};
  for (unsigned width = 0; width < kExpected.size(); ++width) {
    Hart hart = hart_with({store(kDouble, kA2, kA1, -3), load(static_cast<Width>(width), kA0, kA1, -3)});
    result(hart, kData + 8, static_cast<I64>(0x8887868584838281));
    step(hart);
    EXPECT_EQ(static_cast<I64>(hart.x(kA0)), kExpected[width]) << width;
  }
}

TEST(AtomicInstructions, ReturnTheOldValueAndStoreTheNew) {
  for (const Width width : {kWord, kDouble}) {
    for (const auto& [funct5, expected] :
         {std::pair{0U, 6}, {1, 12}, {4, -10}, {8, -2}, {12, 8}, {16, -6}, {20, 12}, {24, 12}, {28, -6}}) {
      Hart hart = hart_with({store(width, kA2, kA1), amo(funct5, width, kA0, kA1, kA3), load(width, kA4, kA1)});
      hart.set_x(kA3, 12);
      result(hart, kData, -6);
      step(hart, 2);
      EXPECT_EQ(static_cast<I64>(hart.x(kA0)), -6);
      EXPECT_EQ(static_cast<I64>(hart.x(kA4)), expected) << funct5;
    }
  }
}

TEST(AtomicInstructions, AReservationServesOneStore) {
  Hart hart = hart_with({amo(2, kWord, kA0, kA1, kZero), amo(3, kWord, kA3, kA1, kA2), amo(3, kWord, kA4, kA1, kZero),
                         load(kWord, kA5, kA1)});
  result(hart, kData, 9);
  step(hart, 3);
  EXPECT_EQ(hart.x(kA3), 0);
  EXPECT_EQ(hart.x(kA4), 1);
  EXPECT_EQ(hart.x(kA5), 9);
}

TEST(CompressedInstructions, ExpandToWhatTheyAbbreviate) {
  // The short forms are as clang 19 assembles them.
  const std::vector<std::pair<std::uint16_t, Word>> rows{
      {0x1548, addi(kA0, kSp, 676)},                   // c.addi4spn
      {0x0aa8, addi(kA0, kSp, 344)},                   // c.addi4spn
      {0x49e8, load(kWord, kA0, kA1, 84)},             // c.lw
      {0x75c8, load(kDouble, kA0, kA1, 168)},          // c.ld
      {0xd588, store(kWord, kA0, kA1, 40)},            // c.sw
      {0xe9a8, store(kDouble, kA0, kA1, 80)},          // c.sd
      {0x1529, addi(kA0, kA0, -22)},                   // c.addi
      {0x2555, i_type(0x1b, 0, kA0, kA0, 21)},         // c.addiw
      {0x557d, addi(kA0, kZero, -1)},                  // c.li
      {0x710d, addi(kSp, kSp, -352)},                  // c.addi16sp
      {0x6169, addi(kSp, kSp, 208)},                   // c.addi16sp
      {0x7529, lui(kA0, 0xfffea)},                     // c.lui
      {0x9129, op_imm(5, kA0, kA0, 42)},               // c.srli
      {0x8555, op_imm(5, kA0, kA0, 0x400 + 21)},       // c.srai
      {0x9969, op_imm(7, kA0, kA0, -6)},               // c.andi
      {0x8d0d, op(0, 0x20, kA0, kA0, kA1)},            // c.sub
      {0x8d2d, op(4, 0, kA0, kA0, kA1)},               // c.xor
      {0x8d4d, op(6, 0, kA0, kA0, kA1)},               // c.or
      {0x8d6d, op(7, 0, kA0, kA0, kA1)},               // c.and
      {0x9d0d, r_type(0x3b, 0, 0x20, kA0, kA0, kA1)},  // c.subw
      {0x9d2d, r_type(0x3b, 0, 0, kA0, kA0, kA1)},     // c.addw
      {0xb46d, jal(kZero, -1366)},                     // c.j
      {0xa1f1, jal(kZero, 1228)},                      // c.j
      {0xd931, branch(0, kA0, kZero, -172)},           // c.beqz
      {0xe13d, bne(kA0, kZero, 102)},                  // c.bnez
      {0x157e, op_imm(1, kA0, kA0, 63)},               // c.slli
      {0x551a, load(kWord, kA0, kSp, 164)},            // c.lwsp
      {0x6576, load(kDouble, kA0, kSp, 344)},          // c.ldsp
      {0x8082, jalr(kZero, kRa, 0)},                   // c.jr
      {0x9502, jalr(kRa, kA0, 0)},                     // c.jalr
      {0x852e, add(kA0, kZero, kA1)},                  // c.mv
      {0x952e, add(kA0, kA0, kA1)},                    // c.add
      {0x9002, kEbreak},                               // c.ebreak
      {0xccaa, store(kWord, kA0, kSp, 88)},            // c.swsp
      {0xf52a, store(kDouble, kA0, kSp, 168)},         // c.sdsp
  };
  for (const auto& [compressed, full] : rows) {
    EXPECT_EQ(riscv::expand(compressed), full) << std::hex << compressed;
  }
}

TEST(CompressedInstructions, ReservedAndDoubleFloatFormsAreIllegal) {
  for (const Word word :
       {0x0000U, 0x2000U, 0x8000U, 0xa000U, 0x2001U, 0x6101U, 0x6501U, 0x9c41U, 0x4002U, 0x6002U, 0x8002U}) {
    Hart hart = hart_with({word});
    ASSERT_EQ(step(hart), Hart::Stop::kFault) << std::hex << word;
    EXPECT_EQ(hart.fault().cause, TrapCause::kIllegalInstruction);
  }
}

TEST(CompressedInstructions, TakeTwoBytes) {
  Hart hart = hart_with({0x9582557d});  // c.li a0, -1; c.jalr a1
  EXPECT_EQ(result(hart, kData, 0), -1);
  step(hart);
  EXPECT_EQ(hart.x(kRa), kCode + 4);
  EXPECT_EQ(hart.pc(), kData);
}

}  // namespace
}  // namespace systole::assembler
