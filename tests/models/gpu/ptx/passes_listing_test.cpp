#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <systole/ptx/kernel.hpp>

namespace systole::ptx {
namespace {

/// On entry %r0 is the thread, %r1 and %r2 are unknown, and so are the address %rd0 and the predicate %p0.
constexpr std::string_view kPrelude = R"(.version 8.3
.target sm_90a
.address_size 64
.visible .entry kernel(.param .u32 n) {
.reg .pred %p<9>; .reg .b32 %r<200>; .reg .b64 %rd<9>; .reg .b32 %t; .reg .b64 %td;
mov.u32 %r0, %tid.x; mov.u32 %r1, %tid.y; mov.u32 %r2, %tid.z; mov.u64 %rd0, %gridid; setp.eq.u32 %p0, %r0, 3;
mov.u32 %t, %clock;
)";
constexpr std::uint32_t kFirstLine = 8;

/// Each statement gets a line of its own.
std::shared_ptr<const Kernel> kernel_of(std::string_view body, bool optimise = true) {
  std::string text(kPrelude);
  for (const char letter : body) {
    text += letter == ';' ? ";\n" : std::string(1, letter);
  }
  return load_kernel(text + "ret;\n}\n", {.file = "test.ptx", .optimise = optimise});
}

/// Statements by their number in the body, from 1, in brackets if free, and after an @ if guarded. A branch is > if it
/// leads forward, < if back and ? if it polls. An exit is a full stop.
std::string listing_of(const Kernel& kernel) {
  std::string listing;
  const std::vector<Instruction>& code = kernel.code.instructions;
  for (std::size_t index = 0; index < code.size(); ++index) {
    const Instruction& instruction = code[index];
    std::string word = std::to_string(instruction.line - kFirstLine + 1);
    if (const auto* branch = std::get_if<Branch>(&instruction.action)) {
      word = branch->target > index ? ">" : "<";
      word += branch->polls ? "?" : "";
    } else if (std::holds_alternative<Exit>(instruction.action)) {
      word = ".";
    } else if (instruction.line < kFirstLine) {
      continue;
    }
    const bool free = instruction.cost.pipe == Pipe::kNone;
    listing.append(listing.empty() ? "" : " ").append(instruction.guard ? "@" : "");
    listing.append(free ? "(" : "").append(word).append(free ? ")" : "");
  }
  return listing;
}

struct Listing {
  const char* name;
  const char* body;
  const char* expected;
};

// clang-format off
constexpr Listing kLayouts[] = {
    {"a cold arm goes before the join",
     "@%p0 bra COLD; JOIN: st.shared.u32 [%r0], %r1; ret; COLD: add.u32 %r1, %r1, 1; bra JOIN;", "@> 4 2 ."},
    {"what cannot be reached goes", "bra END; add.u32 %r1, %r1, 1; END: st.shared.u32 [%r0], %r1;", "3 ."},
    {"a loop's exit comes after it",
     "bra TEST; OUT: st.shared.u32 [%r0], %r1; ret; TEST: setp.eq.u32 %p1, %r1, 9; add.u32 %r1, %r1, 1; @%p1 bra OUT;"
     "bra TEST;", "4 5 @< 2 ."},
    {"two ways back share a latch",
     "L: add.u32 %r1, %r1, 1; @%p0 bra L; setp.lt.u32 %p1, %r1, 9; @%p1 bra L; st.shared.u32 [%r0], %r1;",
     "1 @> 3 @> < 5 ."},
    {"a loop on a volatile load polls",
     "L: ld.volatile.shared.u32 %r3, [%r0]; setp.eq.u32 %p1, %r3, 0; @%p1 bra L;", "1 2 @<? ."},
    {"a loop on a plain load does not", "L: ld.shared.u32 %r0, [%r0]; setp.eq.u32 %p1, %r0, 0; @%p1 bra L;", "1 2 @< ."},
    {"a wait at the top of a loop is a loop of its own",
     "L: mbarrier.try_wait.parity.shared.b64 %p1, [%r0], 0; @!%p1 bra L; bar.sync 0; @%p0 bra L;", "1 @<? 3 @<? ."},
    {"a branch to the end is an exit", "@%p0 bra END; st.shared.u32 [%r0], %r1; END:", "@. 2 ."},
};

constexpr Listing kOptimisations[] = {
    {"copies go", "mov.u32 %r3, %r1; mov.u32 %r4, %r3; st.shared.u32 [%r0], %r4;", "3 ."},
    {"constants fold", "mov.u32 %r3, 6; mul.lo.u32 %r4, %r3, 7; st.shared.u32 [%r0], %r4;", "3 ."},
    {"a constant condition settles its branch",
     "setp.lt.u32 %p1, 1, 2; @%p1 bra END; bar.sync 0; END: st.shared.u32 [%r0], %r1;", "4 ."},
    {"constant terms join the offset", "add.u64 %rd1, %rd0, 8; sub.u64 %rd2, %rd1, 4; st.global.u32 [%rd2], %r1;", "3 ."},
    {"unless they need over 24 bits", "add.u64 %rd1, %rd0, 0x800000; st.global.u32 [%rd1], %r1;", "1 2 ."},
    {"a loop's copy is coalesced",
     "L: add.u32 %r3, %r1, %r2; setp.lt.u32 %p1, %r3, 9; mov.u32 %r1, %r3; @%p1 bra L;", "1 2 @< ."},
    {"a counter that nobody reads goes", "L: add.u32 %r1, %r1, 1; bar.sync 0; @%p0 bra L;", "2 @< ."},
    {"an unread load can still fault", "ld.global.u32 %r3, [%rd0];", "(1) ."},
    {"LEA", "shl.b32 %r3, %r1, 2; add.u32 %r4, %r3, %r2; st.shared.u32 [%r0], %r4;", "(1) 2 3 ."},
    {"not if something else reads the shift", "shl.b32 %r3, %r1, 2; add.u32 %r4, %r3, %r2; st.shared.u32 [%r3], %r4;", "1 2 3 ."},
    {"IMAD.WIDE", "mul.wide.s32 %rd1, %r1, 4; add.u64 %rd2, %rd0, %rd1; st.global.u32 [%rd2], %r1;", "(1) 2 3 ."},
    {"IADD3 takes three and no more",
     "add.u32 %r3, %r0, %r1; add.u32 %r4, %r3, %r2; add.u32 %r5, %r4, %r1; st.shared.u32 [%r0], %r5;", "(1) 2 3 4 ."},
    {"LOP3", "and.b32 %r3, %r0, %r1; not.b32 %r4, %r3; xor.b32 %r5, %r4, %r2; st.shared.u32 [%r0], %r5;", "(1) (2) 3 4 ."},
    {"ISETP.AND", "setp.lt.u32 %p1, %r1, %r2; and.pred %p2, %p1, %p0; @%p2 st.shared.u32 [%r0], %r1;"
     "@%p0 bar.sync 0;", "(1) 2 @3 @4 ."},
    {"FFMA", "neg.f32 %r3, %r1; mul.f32 %r4, %r3, %r2; add.f32 %r5, %r4, %r1; st.shared.u32 [%r0], %r5;", "(1) (2) 3 4 ."},
    {"not with a rounding named", "mul.rn.f32 %r4, %r1, %r2; add.f32 %r5, %r4, %r1; st.shared.u32 [%r0], %r5;", "1 2 3 ."},
    {"zeros extend for nothing", "cvt.u64.u32 %rd1, %r1; st.shared.u64 [%r0], %rd1;", "(1) 2 ."},
    {"signs do not", "cvt.s64.s32 %rd1, %r1; st.shared.u64 [%r0], %rd1;", "1 2 ."},
    {"parameters and sizes are operands", "ld.param.u32 %r3, [n]; mov.u32 %r4, %ntid.x; st.shared.u32 [%r3], %r4;", "(1) (2) 3 ."},
    {"aligned neighbours load as one",
     "shl.b32 %r3, %r0, 3; ld.shared.u32 %r4, [%r3]; ld.shared.u32 %r5, [%r3+4]; st.global.v2.u32 [%rd0], {%r4, %r5};", "1 2 4 ."},
    {"others do not",
     "shl.b32 %r3, %r0, 2; ld.shared.u32 %r4, [%r3]; ld.shared.u32 %r5, [%r3+4]; st.global.v2.u32 [%rd0], {%r4, %r5};", "1 2 3 4 ."},
    {"a short arm takes a guard", "@%p0 bra END; st.shared.u32 [%r0], %r1; END: bar.sync 0;", "@2 3 ."},
    {"so do two",
     "@%p0 bra B; shr.u32 %r3, %r1, 1; bra END; B: shr.u32 %r3, %r2, 1; END: st.shared.u32 [%r0], %r3;", "@2 @4 5 ."},
    {"but not a long one", "@%p0 bra END; div.u32 %r1, %r1, %r2; END: st.shared.u32 [%r0], %r1;", "@> 2 3 ."},
    {"loads go first",
     "ld.global.u32 %r3, [%rd0]; st.shared.u32 [%r0], %r3; ld.global.u32 %r4, [%rd0+4]; st.shared.u32 [%r1], %r4;", "1 3 2 4 ."},
    {"even into one register",
     "ld.global.u32 %r3, [%rd0]; st.shared.u32 [%r0], %r3; ld.global.u32 %r3, [%rd0+4]; st.shared.u32 [%r1], %r3;", "1 3 2 4 ."},
    {"but not past a store that may overlap",
     "ld.global.u32 %r3, [%rd0]; st.u32 [%rd0+8], %r3; ld.global.u32 %r4, [%rd0+4]; st.shared.u32 [%r1], %r4;", "1 2 3 4 ."},
    {"nor past a barrier", "st.shared.u32 [%r0], %r1; bar.sync 0; ld.global.u32 %r4, [%rd0]; st.shared.u32 [%r1], %r4;", "1 2 3 4 ."},
    {"chains interleave",
     "ex2.approx.ftz.f32 %r3, %r1; ex2.approx.ftz.f32 %r4, %r3; ex2.approx.ftz.f32 %r5, %r2; ex2.approx.ftz.f32 %r6, %r5;"
     "st.shared.v2.u32 [%r0], {%r4, %r6};", "1 3 2 4 5 ."},
    {"but not across a clock read",
     "ex2.approx.ftz.f32 %r3, %r1; ex2.approx.ftz.f32 %r4, %r3; mov.u32 %r7, %clock; ex2.approx.ftz.f32 %r5, %r2;"
     "st.shared.v2.u32 [%r7], {%r4, %r5};", "1 2 3 4 5 ."},
    {"accumulators are read after the wait",
     "shr.u32 %r3, %r1, 1; shr.u32 %r4, %r2, 1; wgmma.fence.sync.aligned;"
     "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%r3, %r4}, %rd0, %rd0, 1, 1, 1, 0, 0; wgmma.commit_group.sync.aligned;"
     "mov.u32 %r5, %r3; wgmma.wait_group.sync.aligned 0; ex2.approx.ftz.f32 %r6, %r5; st.shared.u32 [%r0], %r6;",
     "1 2 3 (4) 4 5 7 8 9 ."},
};
// clang-format on

TEST(Passes, LayBlocksOutToReconvergeEarly) {
  for (const Listing& one : kLayouts) {
    EXPECT_EQ(listing_of(*kernel_of(one.body, false)), one.expected) << one.name;
  }
}

TEST(Passes, DoWhatPtxasDoes) {
  for (const Listing& one : kOptimisations) {
    EXPECT_EQ(listing_of(*kernel_of(one.body)), one.expected) << one.name;
  }
}

TEST(Passes, AChainOfValuesSharesStorage) {
  std::string body;
  for (int i = 2; i < 150; ++i) {
    body += "shr.u32 %r" + std::to_string(i + 1) + ", %r" + std::to_string(i) + ", %r1;";
  }
  // The thread, the two unknowns and the clock's reading.
  const auto kernel = kernel_of(body + "st.shared.u32 [%r0], %r150;");
  EXPECT_EQ(kernel->code.register_file.count(), 4U * 128);
}

TEST(Passes, LoadsAreHoistedOnlyAsFarAsTheRegistersAllow) {
  std::string body;
  for (int i = 0; i < 100; ++i) {
    body += "ld.global.u32 %r3, [%rd0+" + std::to_string(4 * i) + "]; max.u32 %r1, %r1, %r3;";
  }
  const auto kernel = kernel_of(body + "st.shared.u32 [%r0], %r1;");
  const std::vector<Instruction>& code = kernel->code.instructions;
  const auto is_load = [](const Instruction& instruction) { return std::holds_alternative<Load>(instruction.action); };
  const auto first = std::ranges::find_if(code, is_load);
  const auto in_flight = std::find_if_not(first, code.end(), is_load) - first;
  EXPECT_EQ(kernel->code.machine_registers, 32U);
  EXPECT_GE(in_flight, 16);
  EXPECT_LT(in_flight, 32);
}

}  // namespace
}  // namespace systole::ptx
