#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <random>
#include <string>
#include <systole/common/errors.hpp>
#include <systole/ptx/kernel.hpp>
#include <systole/ptx/memory/combine.hpp>
#include <vector>

namespace systole::ptx {
namespace {

struct Combination {
  Reduction reduction;
  Type type;
  std::uint64_t old;
  std::uint64_t operand;
  std::uint64_t expected;
};

TEST(Combine, GivesWhatTheManualDefines) {
  using enum Reduction;
  using enum Type;
  const auto cases = std::to_array<Combination>({
      {kAdd, kU32, 0xffff'ffff, 2, 1},
      {kAdd, kS32, 0x7fff'ffff, 1, 0x8000'0000},
      {kAdd, kU64, 0xffff'ffff, 1, 0x1'0000'0000},
      {kMin, kU32, 0xffff'ffff, 1, 1},
      {kMin, kS32, 0xffff'ffff, 1, 0xffff'ffff},
      {kMax, kS64, ~0ULL, 1, 1},
      {kMax, kU64, ~0ULL, 1, ~0ULL},
      {kIncrement, kU32, 4, 5, 5},
      {kIncrement, kU32, 5, 5, 0},
      {kIncrement, kU32, 9, 5, 0},
      {kDecrement, kU32, 5, 5, 4},
      {kDecrement, kU32, 0, 5, 5},
      {kDecrement, kU32, 9, 5, 5},
      {kAnd, kB32, 0b1100, 0b1010, 0b1000},
      {kOr, kB64, 0b1100ULL << 32U, 0b1010, (0b1100ULL << 32U) + 0b1010},
      {kXor, kB32, 0b1100, 0b1010, 0b0110},
      {kAdd, kF32, 0x3f80'0000, 0x4000'0000, 0x4040'0000},
      {kAdd, kF32, 0x0080'0000, 0x0000'0001, 0x0080'0000},  // A subnormal input is flushed,
      {kAdd, kF32, 0x8080'0001, 0x0080'0000, 0x8000'0000},  // and so is such a result, keeping its sign.
      {kAdd, kF32, 0x7f80'0000, 0xff80'0000, 0x7fff'ffff},
      {kAdd, kF64, 1, 2, 3},
      {kAdd, kF16, 0x0001, 0x0002, 0x0003},
      {kAdd, kF16, 0x6800, 0x3c00, 0x6800},  // 2048 + 1 and 2050 + 1 are ties, and go to even.
      {kAdd, kF16, 0x6801, 0x3c00, 0x6802},
      {kAdd, kF16, 0x7bff, 0x7bff, 0x7c00},
      {kAdd, kBf16, 0x7f80, 0xff80, 0x7fff},
      {kAdd, kBf16x2, 0x3f80'4000, 0x3f80'4000, 0x4000'4080},
      {kMin, kF16x2, 0x7e00'0000, 0x3c00'8000, 0x3c00'8000},  // A NaN loses, and -0 is below +0.
      {kMax, kF16x2, 0xbc00'8000, 0x7e00'0000, 0xbc00'0000},
      {kMax, kBf16, 0x7fc0, 0x7fc1, 0x7fff},
  });
  for (const auto& [reduction, type, old, operand, expected] : cases) {
    EXPECT_EQ(combine_for(reduction, type)(old, operand, 0), expected) << name_of(type) << ' ' << old << ' ' << operand;
  }
  EXPECT_EQ(combine_in_shared_for(kAdd, kF32)(1, 2, 0), 3U);
  EXPECT_EQ(exchange_for(4)(1, 2, 0), 2U);
  EXPECT_EQ(compare_and_swap_for(2)(7, 0xdead'0007, 0xdead'0009), 9U);
  EXPECT_EQ(compare_and_swap_for(8)(7, 0x1'0000'0007, 9), 7U);
  for (const auto& [reduction, type] : {std::pair{kMin, kF32}, {kIncrement, kU64}, {kAdd, kB32}, {kNone, kU32}}) {
    EXPECT_EQ(combine_for(reduction, type), nullptr) << name_of(type);
  }
}

TEST(Combine, CommutesAndIgnoresTheBitsAboveItsElement) {
  std::mt19937_64 random(1);
  for (const Type type : {Type::kU32, Type::kS32, Type::kF16, Type::kF16x2, Type::kBf16, Type::kBf16x2, Type::kF32}) {
    const std::uint64_t mask = (1ULL << bits_of(type)) - 1;
    for (const Reduction reduction : {Reduction::kAdd, Reduction::kMin, Reduction::kMax, Reduction::kXor}) {
      const Combine combine = combine_for(reduction, type);
      for (int trial = 0; combine != nullptr && trial < 1000; ++trial) {
        const std::uint64_t a = random();
        const std::uint64_t b = random();
        ASSERT_EQ(combine(a, b, 0), combine(b & mask, a & mask, 0) & mask) << name_of(type) << ' ' << a << ' ' << b;
      }
    }
  }
}

constexpr std::uint32_t kStatementLine = 6;

std::shared_ptr<const Kernel> kernel_around(std::string_view statement, Architecture architecture) {
  const std::string text = fmt::format(
      ".version 8.7\n.target sm_70\n.address_size 64\n.entry k(.param .u64 argument) {{\n"
      ".reg .pred p, q; .reg .b16 h<8>; .reg .b32 r<8>; .reg .b64 d<4>; .reg .b128 o<3>; .reg .f32 "
      "f<4>;\n{};\nret;\n}}\n",
      statement);
  return load_kernel(text, {.file = "k.ptx", .architecture = architecture, .optimise = false});
}

/// An action in words.
struct ActionWords {
  static std::string flag(bool set, const char* word) { return set ? std::string(" ") + word : ""; }
  static std::string at(const Place& place) {
    constexpr std::array kSpaces{"generic", "global", "shared", "local", "const", "param"};
    return kSpaces.at(static_cast<std::size_t>(place.space)) +
           (place.offset != 0 ? fmt::format("{:+}", place.offset) : "");
  }
  static std::string queue(Queue queue) { return queue == Queue::kCopies ? "copies" : "bulk"; }

  std::string operator()(const Load& load) const {
    return fmt::format("load {} {}B", at(load.place), load.element_size) + flag(load.sign_extends, "signed") +
           flag(load.skips_l1, "past-l1") + flag(load.ordered, "ordered");
  }
  std::string operator()(const Store& store) const {
    return fmt::format("store {} {}B", at(store.place), store.element_size) + flag(store.ordered, "ordered");
  }
  std::string operator()(const Atomic& atomic) const {
    return fmt::format("atomic {} {}x{}B ={}", at(atomic.place), atomic.elements, atomic.element_size,
                       atomic.combine(6, 3, 1)) +
           (atomic.combine_in_shared != nullptr ? fmt::format(" or {}", atomic.combine_in_shared(6, 3, 1)) : "");
  }
  std::string operator()(const Prefetch& prefetch) const { return "prefetch " + at(prefetch.place); }
  std::string operator()(const AsyncCopy& copy) const {
    return fmt::format("copy {} {} {}B", copy.to_offset, copy.from_offset, copy.size) + flag(copy.skips_l1, "past-l1");
  }
  std::string operator()(const Commit& commit) const { return "commit " + queue(commit.queue); }
  std::string operator()(const WaitGroups& wait) const {
    return fmt::format("wait {} {}", queue(wait.queue), wait.pending) + flag(wait.reads_only, "reads");
  }
  std::string operator()(const BulkCopy& copy) const {
    constexpr std::array kRoutes{"in", "out", "across", "to-l2"};
    return fmt::format("bulk {}", kRoutes.at(static_cast<std::size_t>(copy.route))) +
           flag(copy.multicast, "multicast") +
           (copy.combine != nullptr ? fmt::format(" {}B ={}", copy.element_size, copy.combine(6, 3, 1)) : "");
  }
  std::string operator()(const Mbarrier& mbarrier) const {
    constexpr std::array kSteps{"init",         "inval", "arrive", "arrive-expecting", "expect", "complete",
                                "after-copies", "state", "parity"};
    return fmt::format("{} {}", kSteps.at(static_cast<std::size_t>(mbarrier.step)), at(mbarrier.place)) +
           flag(mbarrier.drops, "drops") + flag(mbarrier.suspends, "suspends") + flag(mbarrier.no_increment, "noinc");
  }
  std::string operator()(const Barrier& barrier) const {
    return std::array{"sync", "arrive", "count", "all", "any"}.at(static_cast<std::size_t>(barrier.kind));
  }
  std::string operator()(const WarpBarrier& /*barrier*/) const { return "warp-sync"; }
  std::string operator()(const ClusterBarrier& barrier) const { return "cluster" + flag(barrier.waits, "waits"); }
  std::string operator()(const Fence& fence) const { return "fence" + flag(fence.beyond_block, "gpu"); }
  std::string operator()(const Sleep& /*sleep*/) const { return "sleep"; }
  std::string operator()(const SetRegisters& set) const { return std::to_string(set.count) + flag(set.grows, "grows"); }
  std::string operator()(const GridDependency& grid) const { return "grid" + flag(grid.waits, "waits"); }
  std::string operator()(const Nothing& /*nothing*/) const { return "nothing"; }
  std::string operator()(const auto& /*other*/) const { return "compute"; }
};

/// The statement's actions, each with its inputs and its number of outputs. `r` is a register.
std::string words_for(const Code& code) {
  std::string words;
  for (const Instruction& instruction : code.instructions) {
    if (instruction.line != kStatementLine) {
      continue;
    }
    words += (words.empty() ? "" : "; ") + std::visit(ActionWords{}, instruction.action) + " (";
    for (const Operand& input : instruction.inputs) {
      const auto* constant =
          reinterpret_cast<const std::uint32_t*>(code.constants.data() + (input.constant ? input.offset : 0));
      words += (words.back() == '(' ? "" : " ") + (input.constant ? std::to_string(*constant) : "r");
    }
    words += ")" + (instruction.outputs.empty() ? "" : fmt::format(">{}", instruction.outputs.size()));
    words += ActionWords::flag(instruction.company == Company::kWarp, "aligned");
    words += ActionWords::flag(instruction.company == Company::kMembers, "members");
    words += ActionWords::flag(instruction.cost.pipe == Pipe::kNone, "free");
  }
  return words;
}

struct Form {
  Architecture least;  ///< From the manual's notes on targets, or 70.
  const char* statement;
  const char* words;
};

// An atomic's `=` is what it makes of 6 and 3.
// clang-format off
constexpr auto kForms = std::to_array<Form>({
    {70, "ld.global.nc.v4.f32 {f0, f1, f2, f3}, [d0+-16]", "load global-16 4B (r)>4"},
    {70, "ld.shared::cta.s8 r0, [r1+3]", "load shared+3 1B signed (r)>1"},
    {70, "ld.global.cg.v2.u64 {d1, d2}, [d0]", "load global 8B past-l1 (r)>2"},
    {70, "ld.global.L1::no_allocate.v2.b16 {h0, _}, [d0]", "load global 2B past-l1 (r)>2"},
    {80, "ld.global.L1::evict_last.L2::cache_hint.L2::256B.b32 r0, [d0], d1", "load global 4B (r)>1"},
    {70, "ld.volatile.b128 o0, [d0]", "load generic 8B ordered (r)>2"},
    {90, "ld.acquire.cluster.shared::cluster.u32 r0, [r1]", "load shared 4B ordered (r)>1"},
    {70, "ld.mmio.relaxed.sys.global.u32 r0, [d0]", "load global 4B ordered (r)>1"},
    {70, "ld.param.u64 d0, [argument]", "load param 8B (0)>1 free"},
    {70, "ldu.global.v2.f32 {f0, f1}, [d0]", "load global 4B (r)>2"},
    {70, "st.local.wt.v4.b8 [d0+4], {h0, h1, h2, h3}", "store local+4 1B (r r r r r)"},
    {70, "st.release.gpu.global.u32 [d0], 5", "fence gpu (); store global 4B ordered (r 5)"},
    {70, "st.release.cta.b128 [d0], o0", "fence (); store generic 8B ordered (r r r)"},
    {90, "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.b64 [r0], {d0, d1}, [r1+8]",
     "store shared 8B ordered (r r r); complete shared+8 (r 16)"},
    {70, "atom.global.add.u64 d1, [d0], 7", "atomic global 1x8B =9 (r 7)>1"},
    {70, "atom.acq_rel.cta.shared.cas.b16 h0, [r0], 1, 2", "fence (); atomic shared 1x2B =6 (r 1 2)>1"},
    {90, "atom.acquire.exch.b128 o0, [d0], o1", "atomic generic 2x8B =3 (r r r)>2"},
    {70, "red.release.global.inc.u32 [d0], r0", "fence gpu (); atomic global 1x4B =0 (r r)"},
    {70, "red.global.add.f32 [d0], f0", "atomic global 1x4B =0 (r r)"},
    {70, "red.shared.add.f32 [r0], f0", "atomic shared 1x4B =9 (r r)"},
    {70, "red.add.f32 [d0], f0", "atomic generic 1x4B =0 or 9 (r r)"},
    {90, "red.global.add.noftz.bf16 [d0], h0", "atomic global 1x2B =9 (r r)"},
    {90, "red.global.v2.f16x2.min.noftz.L2::cache_hint [d0], {r0, r1}, d1", "atomic global 2x4B =3 (r r r)"},
    {90, "red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.xor.b32 [r0], r1, [r2]",
     "atomic shared 1x4B =5 (r r); complete shared (r 4)"},
    {80, "prefetch.global.L2::evict_last [d0+128]", "prefetch global+128 (r)"},
    {70, "prefetchu.L1 [d0]", "prefetch generic (r)"},
    {90, "prefetch.tensormap [d0]", "nothing ()"},
    {80, "applypriority.global.L2::evict_normal [d0], 128", "nothing ()"},
    {80, "discard.L2 [d0], 128", "nothing ()"},
    {80, "createpolicy.fractional.L2::evict_last.L2::evict_first.b64 d0, 0.5", "compute ()>1"},
    {80, "createpolicy.range.L2::evict_first.b64 d0, [d1], 128, 256", "compute ()>1"},
    {80, "cp.async.ca.shared.global [r0+4], [d0+8], 4", "copy 4 8 4B (r r 4)"},
    {80, "cp.async.cg.shared.global.L2::128B [r0], [d0], 16, r1", "copy 0 0 16B past-l1 (r r r)"},
    {80, "cp.async.ca.shared.global.L2::cache_hint [r0], [d0], 8, d1", "copy 0 0 8B (r r 8)"},
    {80, "cp.async.ca.shared.global [r0], [d0], 8, p", "compute (r 8)>1 free; copy 0 0 8B (r r r)"},
    {80, "cp.async.wait_all", "commit copies (); wait copies 0 ()"},
    {80, "cp.async.wait_group 2", "wait copies 2 ()"},
    {80, "cp.async.mbarrier.arrive.noinc.shared.b64 [r0]", "after-copies shared noinc (r 1)"},
    {90, "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [r0], [d0], 64, [r1], 3",
     "bulk in multicast (r r 64 r 3)"},
    {90, "cp.async.bulk.global.shared::cta.bulk_group.L2::cache_hint [d0], [r0], r1, d1", "bulk out (r r r 0 0)"},
    {90, "cp.reduce.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes.max.s32 [r0], [r1], 32, [r2]",
     "bulk across 4B =6 (r r 32 r 0)"},
    {90, "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.noftz.f16 [d0], [r0], 32", "bulk out 2B =9 (r r 32 0 0)"},
    {90, "cp.async.bulk.prefetch.L2.global [d0], 256", "bulk to-l2 (0 r 256 0 0)"},
    {90, "cp.async.bulk.commit_group", "commit bulk ()"},
    {90, "cp.async.bulk.wait_group.read 1", "wait bulk 1 reads ()"},
    {80, "mbarrier.init.shared.b64 [r0+8], 32", "init shared+8 (r 32)"},
    {80, "mbarrier.inval.b64 [d0]", "inval generic (r 0)"},
    {80, "mbarrier.arrive.shared.b64 d0, [r0]", "arrive shared (r 1)>1"},
    {80, "mbarrier.arrive_drop.noComplete.shared.b64 d0, [r0], 2", "arrive shared drops (r 2)>1"},
    {90, "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [r0], 2", "fence (); arrive shared (r 2)"},
    {90, "mbarrier.arrive.expect_tx.shared::cta.b64 _, [r0], 512", "arrive-expecting shared (r 512)"},
    {90, "mbarrier.expect_tx.relaxed.cta.shared.b64 [r0], 16", "expect shared (r 16)"},
    {90, "mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64 [r0], 16", "complete shared (r 16)"},
    {80, "mbarrier.test_wait.shared.b64 p, [r0], d0", "state shared (r r)>1"},
    {90, "mbarrier.try_wait.parity.acquire.cta.shared.b64 p, [r0], 1, 1000", "parity shared suspends (r 1)>1"},
    {80, "mbarrier.pending_count.b64 r0, d0", "compute (r)>1"},
    {70, "bar.sync 1", "sync (1 0) aligned"},
    {70, "barrier.cta.arrive 2, 64", "arrive (2 64)"},
    {70, "barrier.red.popc.aligned.u32 r0, 3, p", "count (3 0 r)>1 aligned"},
    {70, "bar.red.or.pred q, r0, 96, p", "any (r 96 r)>1 aligned"},
    {70, "bar.warp.sync 255", "warp-sync (255) members"},
    {90, "barrier.cluster.arrive", "fence (); cluster ()"},
    {90, "barrier.cluster.arrive.relaxed.aligned", "cluster () aligned"},
    {90, "barrier.cluster.wait.acquire", "cluster waits ()"},
    {70, "membar.gl", "fence gpu ()"},
    {70, "membar.cta", "fence ()"},
    {70, "fence.sc.sys", "fence gpu ()"},
    {90, "fence.acq_rel.cluster", "fence ()"},
    {90, "fence.release.sync_restrict::shared::cta.cluster", "fence ()"},
    {90, "fence.mbarrier_init.release.cluster", "nothing ()"},
    {70, "membar.proxy.alias", "nothing ()"},
    {90, "fence.proxy.async.shared::cta", "nothing ()"},
    {90, "fence.proxy.tensormap::generic.acquire.gpu [d0], 128", "nothing ()"},
    {70, "nanosleep.u32 20", "sleep (20)"},
    {90, "setmaxnreg.inc.sync.aligned.u32 232", "232 grows () aligned"},
    {90, "griddepcontrol.wait", "grid waits ()"},
    {70, "pmevent.mask 0xff", "nothing ()"},
});

constexpr auto kRefusals = std::to_array<std::pair<const char*, const char*>>({
    {"ld.global.v4.b64 {d0, d1, d2, d3}, [d0]", "sm_100"},
    {"ld.global.L2::evict_last.b32 r0, [d0]", "sm_100"},
    {"ld.relaxed.global.b32 r0, [d0]", "needs a scope"},
    {"ld.shared.nc.b32 r0, [r1]", ".nc goes with .global"},
    {"ld.global.L2::cache_hint.b32 r0, [d0]", "needs a cache policy"},
    {"st.const.b32 [d0], r0", "cannot be written"},
    {"st.param.u64 [argument], d0", "cannot be written"},
    {"st.async.release.gpu.global.u32 [d0], r0", "sm_100"},
    {"atom.cas.b128 o0, [d0], o1, o2", "128 bits is not modelled"},
    {"atom.global.add.f16 h0, [d0], h1", ".noftz"},
    {"atom.global.max.noftz.f16 h0, [d0], h1", "needs a vector"},
    {"red.shared.add.v2.f32 [r0], {f0, f1}", "in global memory"},
    {"red.global.u32 [d0], r0", "needs an operation"},
    {"cp.async.cg.shared.global [r0], [d0], 8", "16 bytes"},
    {"cp.async.bulk.global.global.bulk_group [d0], [d1], 16", "it copies from"},
    {"cp.async.bulk.global.shared::cta.bulk_group.cp_mask [d0], [r0], 16, h0", "sm_100"},
    {"mbarrier.arrive.shared::cluster.b64 d0, [r0]", "gives no state"},
    {"setmaxnreg.dec.sync.aligned.u32 20", "from 24 to 256"},
    {"multimem.red.relaxed.sys.global.inc.u32 [d0], r0", ".add integers or floats"},
    {"tex.1d.v4.f32.s32 {f0, f1, f2, f3}, [d0, {r0}]", "textures"},
    {"suld.b.1d.b32.trap {r0}, [d0, {r1}]", "surfaces"},
});
// clang-format on

std::string refusal_of(std::string_view statement, Architecture architecture) {
  try {
    kernel_around(statement, architecture);
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

TEST(MemoryOpcodes, DecodeFromTheirFirstArchitectureOn) {
  for (const auto& [least, statement, words] : kForms) {
    SCOPED_TRACE(statement);
    const std::string refusal = refusal_of(statement, least);
    EXPECT_EQ(refusal.empty() ? words_for(kernel_around(statement, least)->code) : refusal, words);
    if (least > 70) {
      EXPECT_THAT(refusal_of(statement, least == 80 ? 75 : 89), testing::HasSubstr(fmt::format("sm_{}", least)));
    }
  }
}

TEST(MemoryOpcodes, AreRefusedWithTheLineAndTheReason) {
  for (const auto& [statement, reason] : kRefusals) {
    const std::string refusal = refusal_of(statement, 90);
    EXPECT_THAT(refusal, testing::HasSubstr(fmt::format("k.ptx:{}", kStatementLine))) << statement;
    EXPECT_THAT(refusal, testing::HasSubstr(reason)) << statement;
  }
}

/// Runs the statement's first instruction on the even lanes, with each word of its first input set to `input`, and
/// gives the first four lanes of its output, which held 99.
std::array<std::uint32_t, 4> computed_by(std::string_view statement, std::uint64_t input) {
  const auto kernel = kernel_around(statement, 90);
  Instruction instruction = *std::ranges::find(kernel->code.instructions, kStatementLine, &Instruction::line);
  AlignedVector<std::byte> constants = kernel->code.constants;
  AlignedVector<std::byte> registers(512);
  instruction.inputs.at(0).offset = 0;
  instruction.outputs.at(0).offset = 256;
  const Lanes lanes{.files = {registers.data(), constants.data()}, .active = 0x5555'5555};
  const std::vector<std::uint64_t> words(kLanes, input);
  std::memcpy(registers.data(), words.data(), 256);
  auto* output = lanes.at<std::uint32_t>(instruction.outputs[0]);
  std::fill_n(output, kLanes, 99);
  instruction.execute(instruction, lanes);
  return {output[0], output[1], output[2], output[3]};
}

TEST(MemoryOpcodes, ComputeOnlyInActiveLanes) {
  EXPECT_THAT(computed_by("cp.async.ca.shared.global [r0], [d0], 8, p", 0b0011), testing::ElementsAre(0, 99, 8, 99));
  EXPECT_THAT(computed_by("mbarrier.pending_count.b64 r0, d0", (5ULL << Mbarrier::kPhaseShift) + 7),
              testing::ElementsAre(7, 99, 7, 99));
}

}  // namespace
}  // namespace systole::ptx
