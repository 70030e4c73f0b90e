#include <gmock/gmock.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <systole/common/errors.hpp>
#include <systole/ptx/kernel.hpp>
#include <systole/ptx/print_format.hpp>

namespace systole::ptx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr Address kGlobalsAt = 0x10000;

/// The declarations are on line 4, and the body starts on line 7.
std::string module_of(const std::string& declarations, const std::string& body, const std::string& target = "sm_80") {
  return ".version 8.3\n.target " + target + "\n.address_size 64\n" + declarations +
         "\n.entry k(.param .u64 p) {\n.reg .b32 %r<4>; .reg .b64 %d<4>; .reg .b16 %h; .reg .pred %p;\n" + body +
         "\n}\n";
}

std::shared_ptr<const Kernel> load_text(const std::string& text, const std::string& entry = "",
                                        Architecture architecture = 80) {
  return load_kernel(
      text,
      {.file = "k.ptx", .entry = entry, .architecture = architecture, .globals_at = kGlobalsAt, .optimise = false});
}

std::string refusal_of(const std::string& text, const std::string& entry = "", Architecture architecture = 80) {
  try {
    load_text(text, entry, architecture);
  } catch (const InputError& error) {
    return error.what();
  }
  return "it loads";
}

template <class T>
std::vector<T> values_in(const std::vector<std::byte>& bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  std::memcpy(values.data(), bytes.data(), values.size() * sizeof(T));
  return values;
}

template <class Action>
std::ptrdiff_t count_of(const Kernel& kernel) {
  return std::ranges::count_if(kernel.code.instructions,
                               [](const Instruction& each) { return std::holds_alternative<Action>(each.action); });
}

std::string repeated(const std::string& text, std::size_t times) {
  std::string all;
  while (times-- > 0) {
    all += text;
  }
  return all;
}

TEST(PtxLoad, ConstantExpressionsFollowTheIsa) {
  // clang-format off
  const std::vector<std::pair<std::string, std::int64_t>> cases{
      {"0x1F + 017 + 0b101 + 9U", 60}, {"2 + 3 * 4 - 6 / 2", 11}, {"-7 / 2", -3}, {"-8 >> 1", -4}, {"-8U >> 61", 7},
      {"(.u64)-1 > 0", 1}, {"-1 > 0", 0}, {"(.s64)~0 < 0", 1}, {"-7 % 3", 0}, {"1 << 2 + 1", 8}, {"6 & 3 | 8 ^ 1", 11},
      {"!5 || 2 && 3", 1}, {"0 ? 1 : 2 ? 3 : 4", 3}, {"WARP_SZ / 2", 16}, {"1.5e1 == 30. * .5", 1},
      {"(1 << 63) / -1", INT64_MIN}, {"0.5 + 0d3FE0000000000000", 0x3FF0000000000000}, {"-2e-0", INT64_MIN / 2},
  };
  // clang-format on
  for (const auto& [expression, value] : cases) {
    EXPECT_THAT(values_in<std::int64_t>(load_text(module_of(".const .b64 x = " + expression + ";", ""))->constant_bank),
                ElementsAre(value))
        << expression;
  }
}

TEST(PtxLoad, InitialisersArePaddedAndRelocated) {
  const auto kernel = load_text(
      module_of(".global .b8 zeros[1000]; .const .u32 first, second[][2] = {{1}, {2, 3}};"
                ".global .u64 pointers[] = {second, generic(second) + 4, zeros};"
                ".global .u8 bytes[8] = {0xff(zeros + 1), 0xff0000(generic(zeros)), 0xff00(0x1234), 0, 0, 0, 0, -1};",
                ""));
  EXPECT_THAT(values_in<std::uint32_t>(kernel->constant_bank), ElementsAre(0, 1, 0, 2, 3));
  EXPECT_THAT(values_in<std::uint64_t>(kernel->global_image),
              ElementsAre(4, window::kConstant + 8, kGlobalsAt + 32, 0xff00'0000'0012'0121));
  EXPECT_EQ(kernel->global_size, Bytes{1032});
}

TEST(PtxLoad, OnlyTheSharedVariablesThatAKernelNamesTakeRoom) {
  const auto kernel = load_text(
      module_of(".shared .b8 odd[3], unused[9000]; .shared .align 16 .b8 tile[1024]; .extern .shared .b8 rest[];",
                "mov.u32 %r0, tile; mov.u32 %r1, odd; mov.u32 %r2, rest;"));
  EXPECT_EQ(kernel->static_shared, Bytes{16 + 1024});
  EXPECT_EQ(kernel->dynamic_shared_start, 3072U);
}

TEST(PtxLoad, APointersAlignmentIsNotItsParameters) {
  const auto kernel = load_text(module_of(".entry other(.param .u8 a, .param .u64 .ptr .global .align 128 b,"
                                          ".param .align 64 .b8 c[128]) .maxntid 64, 2 .maxnreg 40 {ret;}",
                                          ""),
                                "other");
  EXPECT_EQ(kernel->parameters.at(1).offset, 8U);
  EXPECT_EQ(kernel->parameters.at(2).offset, 64U);
  EXPECT_EQ(kernel->parameter_size, Bytes{192});
  EXPECT_EQ(kernel->largest_block, (Dim3{64, 2, 1}));
  EXPECT_EQ(kernel->most_registers, 40U);
}

TEST(PtxLoad, AnEntryGoesByItsPlainName) {
  const std::string text =
      module_of(".entry _ZN4blas4gemmILi8EEEvPf() {} .entry _Z4axpyPf() {} .entry _Z4axpyPd() {frob;}", "");
  EXPECT_EQ(load_text(text, "gemm")->name, "_ZN4blas4gemmILi8EEEvPf");
  EXPECT_EQ(load_text(text, "blas::gemm")->name, "_ZN4blas4gemmILi8EEEvPf");
  EXPECT_THAT(refusal_of(text, "axpy"), HasSubstr("name one of _Z4axpyPf and _Z4axpyPd"));
  EXPECT_THAT(refusal_of(text, "emm"), HasSubstr("no entry \"emm\""));
  EXPECT_THAT(refusal_of(text), HasSubstr("several entries"));
}

TEST(PtxLoad, SourceLinesSurviveAnyWayOfSavingTheFile) {
  const std::string clean =
      module_of(".file 1 \"/a/b.cu\", 1, 2", ".loc 1 42 3\nadd.u32\t%r0, // sum\n %r1, /* one */ 1; ret;");
  std::string windows = "\xEF\xBB\xBF";
  for (const char c : clean) {
    windows += c == '\n' ? "\r\n" : std::string(1, c);
  }
  for (const std::string& text : {clean, windows, clean + '\0'}) {
    const auto kernel = load_text(text);
    ASSERT_EQ(kernel->source.size(), 2U);
    EXPECT_EQ(kernel->source[0].line, 8U);
    EXPECT_EQ(kernel->source[0].text, "add.u32 %r0, %r1, 1;");
    EXPECT_EQ(kernel->source[0].origin, "b.cu:42");
  }
}

TEST(PtxLoad, MarksBecomeSamplingActions) {
  const auto kernel = load_text(
      module_of("",
                "{ .reg .b64 systole_bound_1; mov.b64 systole_bound_1, {%r1, 4}; mov.b64 {%r0, _}, systole_bound_1; }"
                "{ .reg .b32 systole_lap_0; mov.b32 systole_lap_0, 0; }"));
  ASSERT_EQ(count_of<SampledBound>(*kernel), 1);
  EXPECT_EQ(std::get<SampledBound>(kernel->code.instructions[0].action).level, 1);
  EXPECT_EQ(count_of<Lap>(*kernel), 1);
}

TEST(PtxLoad, AnInlinedCallTouchesNoMemory) {
  const auto kernel =
      load_text(module_of(".func (.param .b32 r) f(.param .b32 a) {.reg .b32 x; ld.param.b32 x, [a];"
                          "st.param.b32 [r], x; ret;}",
                          "{.param .b32 a, r; st.param.b32 [a], 1; call (r), f, (a); ld.param.b32 %r0, [r];}"));
  EXPECT_EQ(count_of<Load>(*kernel) + count_of<Store>(*kernel) + count_of<Jump>(*kernel), 0);
  EXPECT_EQ(kernel->local_size, Bytes{0});
}

TEST(PtxLoad, CallsThatDoubleAtEachLevelDoNotExplode) {
  std::string functions = ".func f0() {membar.gl;}";
  for (int level = 1; level <= 40; ++level) {
    functions +=
        ".func f" + std::to_string(level) + "() {" + repeated("call f" + std::to_string(level - 1) + ";", 2) + "}";
  }
  EXPECT_LT(load_text(module_of(functions, "call f40;"))->code.instructions.size(), 100'000U);
}

TEST(PtxLoad, MistakesAreRefusedByLine) {
  struct Mistake {
    std::string declarations;
    std::string body;
    std::string message;
  };
  const std::vector<Mistake> mistakes{
      {"", "mov.u32 %r4, 0;", "k.ptx:7: mov.u32: \"%r4\" is not a declared register"},
      {"", "{.reg .b32 x;} mov.u32 %r0, x;", "\"x\" is not a declared register"},
      {"", "mov.u32 %d0, 0;", "\"%d0\" is a .b64, where a .u32 is needed"},
      {"", "ld.global.u32 %h, [%d0];", "\"%h\" is a .b16"},
      {"", "ld.global.u32 %r0, [%r1];", "where a .b64 is needed"},
      {"", "@%r0 ret;", "where a .pred is needed"},
      {"", "mov.f32 %r0, 1;", "write it like 1.0"},
      {"", "mov.u32 %r0, 1.5;", "cannot serve as a .u32"},
      {"", "mov.u32 %r0, %tid;", "with .x, .y or .z"},
      {"", "mov.u32 %r0, %clusterid.x;", "it needs sm_90 or later"},
      {"", "mov.u32 %r0, 1, 2;", "operand 3 is one too many"},
      {"", "mov.u32 %r0|%p, 1;", "cannot have a second part"},
      {"", "mov.u32 %r0;", "too few operands"},
      {"", "mov.u32.sat %r0, 1;", ".sat is not supported here"},
      {"", "mov.b64 %d0, {%h, %h, %h};", "from 2 or 4 elements"},
      {"", "{inner: ret;} bra inner;", "\"inner\" is not a label"},
      {"", "a: a: ret;", "k.ptx:7: \"a\" is declared twice"},
      {"", "ret\nret ret;", "k.ptx:7: expected \";\""},
      {"", "mov.u32 %r0, 1 / 0;", "divides by zero"},
      {"", "mov.u64 %d0, 0x10000000000000000;", "fits 64 bits"},
      {"", "/* ret;", "k.ptx:7: this comment never ends"},
      {"", "\xE2\x80\x94", "unexpected byte 0xe2"},
      {"", repeated("{", 5000), "nests more than 200 deep"},
      {"", "mov.u32 %r0, " + repeated("-(", 5000), "nests more than 200 deep"},
      {"", ".local .b8 big[600000];", "512 KiB"},
      {"", "st.param.u32 [p], 0;", "cannot be written"},
      {"", ".param .b32 a; st.param.b32 [a+4], 0;", "outside the parameter's 4 bytes"},
      {".shared .b32 s;", "ld.global.u32 %r0, [s];", "\"s\" is in .shared memory, not .global"},
      {".extern .global .b32 g;", "ld.global.u32 %r0, [g];", "modules are not linked"},
      {".extern .func (.param .b64 r) malloc(.param .b64 n);", "call (%d0), malloc, (8);",
       "k.ptx:7: call: \"malloc\" is not defined"},
      {".func f(.param .b64 a) {}", "call f, (%r0);", "\"%r0\" has 4 bytes"},
      {".func f(.param .b64 a) {}", "call f;", "has 1 parameters"},
      {".func f() {} .func f() {}", "", "already defined on line 4"},
      {".global .b32 g[2] = {1, 2, 3};", "", "k.ptx:4: \"g\" has more initial values"},
      {".global .b64 g = nowhere;", "", "k.ptx:4: \"nowhere\" is no function"},
      {".global .b8 g[1 << 30][1 << 30];", "", "2^36 elements"},
      {".global .b8 g[2][1 << 30] = {{1}, {2}};", "", "256 MiB"},
      {".const .b8 c[65537];", "", "64 KiB"},
      {".shared .b32 s = 1;", "", "only .global and .const"},
      {".shared .align 3 .b8 s;", "", "not a power of two"},
  };
  for (const Mistake& mistake : mistakes) {
    EXPECT_THAT(refusal_of(module_of(mistake.declarations, mistake.body)), HasSubstr(mistake.message));
  }
  EXPECT_THAT(refusal_of(".version 8.3 .target sm_80 .address_size 32"), HasSubstr("k.ptx:1: .address_size 32"));
  EXPECT_THAT(refusal_of(""), HasSubstr("k.ptx:1: expected .version"));
}

TEST(PtxLoad, OneMessageListsTheFirstTenUnsupportedInstructions) {
  std::string body = "frob0;\n";
  for (int kind = 0; kind < 12; ++kind) {
    body += "frob" + std::to_string(kind) + ";\n";
  }
  const std::string message = refusal_of(module_of(".func unreached() {blorp;}", body));
  EXPECT_THAT(message, testing::StartsWith("k.ptx:7: frob0: this instruction is unknown or not supported (and on 1"));
  EXPECT_THAT(message, testing::EndsWith("k.ptx:17: frob9: this instruction is unknown or not supported\nand 2 more"));
}

TEST(PtxLoad, ANewerTargetIsRefusedWithTheInstructionsThatNeedIt) {
  EXPECT_EQ(refusal_of(module_of("", "mapa.u64 %d0, %d1, 0;", "sm_90")),
            "k.ptx:2: .target sm_90 does not run on this GPU; compile for sm_80\n"
            "k.ptx:7: mapa.u64: it needs sm_90 or later, and this GPU is sm_80");
  EXPECT_THAT(refusal_of(module_of("", "", "sm_90a"), "", 100), HasSubstr("sm_90a does not run"));
  EXPECT_EQ(refusal_of(module_of("", "", "sm_89, debug"), "", 90), "it loads");
}

TEST(PtxLoad, DamagedTextLoadsOrIsRefused) {
  const std::string sound = module_of(
      ".func (.param .b32 r) f(.param .b64 a); .global .u64 t[] = {f, generic(t) + 8}; .shared .v2 .b32 s[4];"
      ".func (.param .b32 r) f(.param .b64 a) {.reg .pred q; .reg .v2 .b32 v; .reg .b64 w; .local .b8 l[8];"
      "ld.param.v2.b32 v, [a]; setp.eq.u32 q, v.x, 0; mov.u64 w, l; @q call (r), f, (w); st.param.b32 [r+0], v.y; }",
      "ld.global.u64 %d0, [t]; c: .callprototype (.param .b32 _) _ (.param .b64 _); call (%r0), %d0, (%d1), c;"
      "list: .branchtargets x, y; x: @!%p brx.idx %r0, list; mov.b64 {%r1, _}, %d0; alloca.u64 %d2, 8;"
      "y: shfl.sync.up.b32 %r1|%p, %r1, 1, 0, -1; @%p bra x; st.shared.u32 [s+(2*2)], %r1; ret;");
  ASSERT_EQ(refusal_of(sound), "it loads");
  std::mt19937 random(1);
  int loaded = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    std::string text = sound;
    const std::size_t at = random() % text.size();
    const std::size_t cut = random() % 6;
    const std::size_t from = random() % text.size();
    const std::string message = refusal_of(text.replace(at, cut, sound, from, random() % 6));
    loaded += message == "it loads" ? 1 : 0;
    ASSERT_TRUE(message == "it loads" || message.starts_with("k.ptx:")) << message;
  }
  EXPECT_GT(loaded, 100);
}

/// The format lies at 256, and the text "systole" at 128.
Printed printed(const std::string& format, const std::vector<std::uint32_t>& words) {
  std::string memory(256, '\0');
  std::ranges::copy(std::as_bytes(std::span(words)), reinterpret_cast<std::byte*>(memory.data()));
  memory.replace(128, 7, "systole").append(format);
  return format_print(256, 0, [&](Address at, std::span<std::byte> into) {
    std::memcpy(into.data(), memory.c_str() + at, into.size());
  });
}

TEST(PtxPrint, ArgumentsAreAlignedAndConvertedAsInC) {
  const Printed mixed = printed("%d %+.2f|%-4c|%llx 100%%", {~0U, 99, 0, 0x3FF80000, 'x', 99, 2, 1});
  EXPECT_EQ(mixed.text, "-1 +1.50|x   |100000002 100%");
  EXPECT_EQ(mixed.arguments, 4U);
  EXPECT_EQ(printed("%9s|%.3s|%s|%p", {128, 0, 128, 0, 0, 0, 255, 0}).text, "  systole|sys|(null)|0xff");
  EXPECT_EQ(printed("%hd %u %#o %0*X", {0x18000, ~0U, 8, 4, 171}).text, "-32768 4294967295 010 00AB");
  for (const char* format : {"%n", "50%", "%99999d"}) {
    EXPECT_THROW(printed(format, {0}), Fault) << format;
  }
}

}  // namespace
}  // namespace systole::ptx
