// The C extension: each instruction is rewritten as the 32-bit one that it abbreviates.

#include <array>
#include <systole/scalar/isa/instruction.hpp>

namespace systole::riscv {
namespace {

using Word = std::uint32_t;

constexpr Word kIllegal = 0;
constexpr Word kEbreak = 0x00100073;
constexpr Word kZero = 0;
constexpr Word kRa = 1;
constexpr Word kSp = 2;

Word r_type(Opcode opcode, Word funct3, Word funct7, Word rd, Word rs1, Word rs2) {
  return opcode | rd << 7U | funct3 << 12U | rs1 << 15U | rs2 << 20U | funct7 << 25U;
}

Word i_type(Opcode opcode, Word funct3, Word rd, Word rs1, Word immediate) {
  return opcode | rd << 7U | funct3 << 12U | rs1 << 15U | immediate << 20U;
}

Word store(Word width, Word base, Word source, Word offset) {
  return r_type(kStore, width, field(offset, 11, 5), field(offset, 4, 0), base, source);
}

Word extend(Word value, unsigned bits) { return static_cast<Word>(sign_extend(value, bits)); }

Word rd(Word c) { return field(c, 11, 7); }
Word rs2(Word c) { return field(c, 6, 2); }
// Three-bit fields name x8 to x15.
Word short_rs1(Word c) { return 8 + field(c, 9, 7); }
Word short_rs2(Word c) { return 8 + field(c, 4, 2); }
Word shift_amount(Word c) { return field(c, 12, 12, 5) | field(c, 6, 2); }
Word small(Word c) { return extend(shift_amount(c), 6); }
Word word_offset(Word c) { return field(c, 12, 10, 3) | field(c, 6, 6, 2) | field(c, 5, 5, 6); }
Word double_offset(Word c) { return field(c, 12, 10, 3) | field(c, 6, 5, 6); }

Word addi4spn(Word c) {
  const Word offset = field(c, 12, 11, 4) | field(c, 10, 7, 6) | field(c, 6, 6, 2) | field(c, 5, 5, 3);
  return offset == 0 ? kIllegal : i_type(kOpImm, 0, short_rs2(c), kSp, offset);
}

Word addi16sp(Word c) {
  const Word offset =
      field(c, 12, 12, 9) | field(c, 6, 6, 4) | field(c, 5, 5, 6) | field(c, 4, 3, 7) | field(c, 2, 2, 5);
  return offset == 0 ? kIllegal : i_type(kOpImm, 0, kSp, kSp, extend(offset, 10));
}

Word lw(Word c) { return i_type(kLoad, 2, short_rs2(c), short_rs1(c), word_offset(c)); }
Word ld(Word c) { return i_type(kLoad, 3, short_rs2(c), short_rs1(c), double_offset(c)); }
Word sw(Word c) { return store(2, short_rs1(c), short_rs2(c), word_offset(c)); }
Word sd(Word c) { return store(3, short_rs1(c), short_rs2(c), double_offset(c)); }

Word lwsp(Word c) {
  const Word offset = field(c, 12, 12, 5) | field(c, 6, 4, 2) | field(c, 3, 2, 6);
  return rd(c) == 0 ? kIllegal : i_type(kLoad, 2, rd(c), kSp, offset);
}

Word ldsp(Word c) {
  const Word offset = field(c, 12, 12, 5) | field(c, 6, 5, 3) | field(c, 4, 2, 6);
  return rd(c) == 0 ? kIllegal : i_type(kLoad, 3, rd(c), kSp, offset);
}

Word swsp(Word c) { return store(2, kSp, rs2(c), field(c, 12, 9, 2) | field(c, 8, 7, 6)); }
Word sdsp(Word c) { return store(3, kSp, rs2(c), field(c, 12, 10, 3) | field(c, 9, 7, 6)); }

Word addi(Word c) { return i_type(kOpImm, 0, rd(c), rd(c), small(c)); }
Word addiw(Word c) { return rd(c) == 0 ? kIllegal : i_type(kOpImm32, 0, rd(c), rd(c), small(c)); }
Word li(Word c) { return i_type(kOpImm, 0, rd(c), kZero, small(c)); }
Word lui(Word c) { return small(c) == 0 ? kIllegal : kLui | rd(c) << 7U | small(c) << 12U; }
Word slli(Word c) { return i_type(kOpImm, 1, rd(c), rd(c), shift_amount(c)); }
Word srli(Word c) { return i_type(kOpImm, 5, short_rs1(c), short_rs1(c), shift_amount(c)); }
Word srai(Word c) { return srli(c) | 1U << 30U; }
Word andi(Word c) { return i_type(kOpImm, 7, short_rs1(c), short_rs1(c), small(c)); }
Word mv(Word c) { return r_type(kOp, 0, 0, rd(c), kZero, rs2(c)); }
Word add(Word c) { return r_type(kOp, 0, 0, rd(c), rd(c), rs2(c)); }

template <Opcode Major, Word Funct3, Word Funct7>
Word arithmetic(Word c) {
  return r_type(Major, Funct3, Funct7, short_rs1(c), short_rs1(c), short_rs2(c));
}

Word jump(Word c) {
  const Word offset = extend(field(c, 12, 12, 11) | field(c, 11, 11, 4) | field(c, 10, 9, 8) | field(c, 8, 8, 10) |
                                 field(c, 7, 7, 6) | field(c, 6, 6, 7) | field(c, 5, 3, 1) | field(c, 2, 2, 5),
                             12);
  return kJal | field(offset, 20, 20, 31) | field(offset, 10, 1, 21) | field(offset, 11, 11, 20) |
         field(offset, 19, 12, 12);
}

template <Word Condition>
Word branch(Word c) {
  const Word offset =
      extend(field(c, 12, 12, 8) | field(c, 11, 10, 3) | field(c, 6, 5, 6) | field(c, 4, 3, 1) | field(c, 2, 2, 5), 9);
  return r_type(kBranch, Condition, field(offset, 12, 12, 6) | field(offset, 10, 5),
                field(offset, 4, 1, 1) | field(offset, 11, 11), short_rs1(c), kZero);
}

Word jr(Word c) { return rd(c) == 0 ? kIllegal : i_type(kJalr, 0, kZero, rd(c), 0); }
Word jalr(Word c) { return rd(c) == 0 ? kEbreak : i_type(kJalr, 0, kRa, rd(c), 0); }

struct Abbreviation {
  std::uint16_t mask;
  std::uint16_t match;
  Word (*rewrite)(Word);
};

// The first match wins, so special cases come before the rows that they are carved from.
constexpr auto kAbbreviations = std::to_array<Abbreviation>({
    {0xe003, 0x0000, addi4spn},
    {0xe003, 0x4000, lw},
    {0xe003, 0x6000, ld},
    {0xe003, 0xc000, sw},
    {0xe003, 0xe000, sd},

    {0xe003, 0x0001, addi},
    {0xe003, 0x2001, addiw},
    {0xe003, 0x4001, li},
    {0xef83, 0x6101, addi16sp},
    {0xe003, 0x6001, lui},
    {0xec03, 0x8001, srli},
    {0xec03, 0x8401, srai},
    {0xec03, 0x8801, andi},
    {0xfc63, 0x8c01, arithmetic<kOp, 0, 0x20>},    // sub
    {0xfc63, 0x8c21, arithmetic<kOp, 4, 0x00>},    // xor
    {0xfc63, 0x8c41, arithmetic<kOp, 6, 0x00>},    // or
    {0xfc63, 0x8c61, arithmetic<kOp, 7, 0x00>},    // and
    {0xfc63, 0x9c01, arithmetic<kOp32, 0, 0x20>},  // subw
    {0xfc63, 0x9c21, arithmetic<kOp32, 0, 0x00>},  // addw
    {0xe003, 0xa001, jump},
    {0xe003, 0xc001, branch<0>},  // beqz
    {0xe003, 0xe001, branch<1>},  // bnez

    {0xe003, 0x0002, slli},
    {0xe003, 0x4002, lwsp},
    {0xe003, 0x6002, ldsp},
    {0xf07f, 0x8002, jr},
    {0xf003, 0x8002, mv},
    {0xf07f, 0x9002, jalr},
    {0xf003, 0x9002, add},
    {0xe003, 0xc002, swsp},
    {0xe003, 0xe002, sdsp},
});

}  // namespace

std::uint32_t expand(std::uint16_t compressed) {
  for (const Abbreviation& row : kAbbreviations) {
    if ((compressed & row.mask) == row.match) {
      return row.rewrite(compressed);
    }
  }
  return kIllegal;
}

}  // namespace systole::riscv
