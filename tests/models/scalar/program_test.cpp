#include <gmock/gmock.h>

#include <fstream>
#include <random>
#include <systole/common/errors.hpp>

#include "assembler.hpp"
#include "test_image.hpp"

namespace systole::assembler {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::StartsWith;

template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

std::string rejection(const std::string& file, const Hart::Config& config = kTestHart) {
  return error_of([&] { return Hart(config, Program::load(std::as_bytes(std::span(file)), "test.elf")); });
}

TestImage full_image() {
  TestImage image({kNop, kNop, kNop, kNop});
  image.segments.push_back({kData, PF_R, "hello\0open"s, 10});
  image.segments.push_back({kData + 16, PF_R | PF_W, "abc", 32});
  image.sections.push_back({".strtab", SHT_STRTAB, "\0main\0missing\0"s});
  image.sections.push_back(
      {".symtab", SHT_SYMTAB,
       bytes_of(Elf64_Sym{}, Elf64_Sym{1, STT_FUNC, 0, SHN_ABS, kCode + 8, 4}, Elf64_Sym{6, 0, 0, SHN_UNDEF, 0, 0}),
       1});
  return image;
}

/// DWARF 4 for four instructions of kernel.cpp. The first is line 11; the others are line 40 of hal/dma.hpp, inlined
/// at line 12 but for the third, which gets there through line 7 of the header.
TestImage image_with_lines() {
  const auto sized = [](const std::string& body) { return bytes_of(static_cast<std::uint32_t>(body.size())) + body; };
  const auto range = [](Address first, Address end) { return bytes_of(kCode + first, kCode + end); };
  const std::string abbreviations =
      "\x01\x11\x01\x03\x08\x1b\x08\x10\x17\x11\x01\x12\x01\0\0"  // unit: name, directory, lines, range
      "\x02\x39\x01\0\0"                                          // namespace
      "\x03\x2e\x01\x11\x01\x12\x01\0\0"                          // function: range
      "\x04\x1d\x01\x11\x01\x12\x01\x58\x0b\x59\x0b\0\0\0"s;      // inlined call: range, file, line
  const std::string entries = "\x01kernel.cpp\0/src/tpu\0\0\0\0\0"s + range(0, 16) + "\x02\x03" + range(0, 16) +
                              "\x04" + range(4, 16) + "\x01\x0c\x04" + range(8, 12) + "\x02\x07\0\0\0\0\0"s;
  const std::string line_header =
      "\x01\x01\x01\xfb\x0e\x0d\0\x01\x01\x01\x01\0\0\0\x01\0\0\x01"
      "/src/hal\0\0kernel.cpp\0\0\0\0dma.hpp\0\x01\0\0\0"s;
  const std::string rows =
      "\0\x09\x02"s + bytes_of(kCode) + "\x03\x0a\x01\x02\x04\x04\x02\x03\x1d\x01\x02\x0c\0\x01\x01"s;
  TestImage image = full_image();
  image.sections.push_back({".debug_abbrev", SHT_PROGBITS, abbreviations});
  image.sections.push_back({".debug_info", SHT_PROGBITS, sized("\x04\0\0\0\0\0\x08"s + entries)});
  image.sections.push_back({".debug_line", SHT_PROGBITS, sized("\x04\0"s + sized(line_header) + rows)});
  return image;
}

TEST(Program, GivesItsEntrySymbolsAndStrings) {
  const auto program = full_image().load();
  EXPECT_EQ(program->entry(), kCode);
  EXPECT_EQ(program->symbol("main"), kCode + 8);
  EXPECT_EQ(program->symbol("missing"), std::nullopt);
  EXPECT_EQ(program->string_at(kData + 1), "ello");
  EXPECT_EQ(program->string_at(kData + 6), std::nullopt) << "it has no terminator";
  EXPECT_EQ(program->string_at(kData + 16), "abc");
  EXPECT_EQ(program->string_at(kData + 24), "");
  EXPECT_EQ(program->string_at(kOutside), std::nullopt);
  EXPECT_EQ(program->source_line(kCode), "");
}

TEST(Program, SourceLinesFollowInliningToTheOutermostCaller) {
  const auto program = image_with_lines().load();
  EXPECT_EQ(program->source_line(kCode), "kernel.cpp:11");
  EXPECT_EQ(program->source_line(kCode + 4), "hal/dma.hpp:40, inlined at kernel.cpp:12");
  EXPECT_EQ(program->source_line(kCode + 8), "hal/dma.hpp:40, inlined at hal/dma.hpp:7, inlined at kernel.cpp:12");
  EXPECT_EQ(program->source_line(kCode + 16), "");
}

TEST(Program, LoadsFromAPathAndNamesOneItCannotRead) {
  const std::string path = testing::TempDir() + "systole-" + std::to_string(std::random_device{}()) + ".elf";
  std::ofstream(path, std::ios::binary) << full_image().file();
  EXPECT_EQ(Program::load(path)->symbol("main"), kCode + 8);
  std::filesystem::remove(path);
  EXPECT_THAT(error_of([&] { return Program::load(path); }), StartsWith(path + ": cannot read it"));
  EXPECT_THAT(error_of([] { return Program::load(testing::TempDir()); }), HasSubstr("cannot read it"));
}

TEST(Program, IsRefusedWhenTruncatedAtAnyLength) {
  const std::string file = image_with_lines().file();
  for (std::size_t length = 0; length < file.size(); ++length) {
    ASSERT_THAT(rejection(file.substr(0, length)), StartsWith("test.elf: truncated")) << length;
  }
  EXPECT_EQ(rejection(file), "accepted");
}

TEST(Program, DamageAnywhereIsHarmlessOrNamesTheFile) {
  const std::string intact = image_with_lines().file();
  for (std::size_t at = 0; at < intact.size(); ++at) {
    std::string file = intact;
    file[at] = static_cast<char>(~file[at]);
    const std::string error = error_of([&] {
      return Hart(kTestHart, Program::load(std::as_bytes(std::span(file)), "test.elf"))
          .program()
          .source_line(kCode + 8);
    });
    ASSERT_TRUE(error == "accepted" || error.starts_with("test.elf: ")) << at << error;
  }
}

TEST(Program, ForeignFilesAreRefusedWithTheCause) {
  const auto with = [](auto change) {
    TestImage image = full_image();
    change(image);
    return rejection(image.file());
  };
  EXPECT_THAT(rejection("int main() {}"), HasSubstr("not an ELF file; build it with --target=riscv64"));
  EXPECT_THAT(with([](TestImage& i) { i.header.e_ident[EI_CLASS] = ELFCLASS32; }), HasSubstr("not a 64-bit"));
  EXPECT_THAT(with([](TestImage& i) { i.header.e_ident[EI_DATA] = ELFDATA2MSB; }), HasSubstr("little-endian"));
  EXPECT_THAT(with([](TestImage& i) { i.header.e_machine = EM_X86_64; }), HasSubstr("machine 62, not RISC-V"));
  EXPECT_THAT(with([](TestImage& i) { i.header.e_type = ET_REL; }), HasSubstr("an object file"));
  EXPECT_THAT(with([](TestImage& i) { i.header.e_flags = EF_RISCV_FLOAT_ABI_DOUBLE; }), HasSubstr("double-float"));
  EXPECT_THAT(with([](TestImage& i) { i.header.e_entry = kData; }), HasSubstr("entry point 0x100000"));
  EXPECT_THAT(with([](TestImage& i) { i.segments[1].size = 17; }), HasSubstr("overlaps the one at 0x100010"));
  EXPECT_THAT(with([](TestImage& i) { i.segments[1].size = 9; }), HasSubstr("segment 1 is absurd"));
  EXPECT_THAT(with([](TestImage& i) { i.segments[2].size = 1ULL << 40; }), HasSubstr("segment 2 is absurd"));
  EXPECT_THAT(with([](TestImage& i) { i.segments[2].address = ~Address{7}; }), HasSubstr("segment 2 is absurd"));
  EXPECT_THAT(with([](TestImage& i) { i.segments.push_back({kOutside, PF_X, "", 4}); }), HasSubstr("within 16 MiB"));
}

TEST(Program, OneThatDoesNotFitSaysByHowMuch) {
  TestImage image = full_image();
  image.segments[2].size = 16384 - 16;
  EXPECT_EQ(rejection(image.file()), "accepted");
  image.segments[2].size += 5;
  EXPECT_THAT(rejection(image.file()), HasSubstr("5 bytes too large; shrink it, or give the memory 16389 bytes"));
  EXPECT_THAT(rejection(TestImage(std::vector(1027, kNop)).file()),
              HasSubstr("instruction memory, which is 0x10000 to 0x11000: it is 12 bytes too large"));
  EXPECT_THAT(rejection(full_image().file(), {kCode + 64, 4_KiB, kData, 16_KiB, 0, {}}), HasSubstr("64 bytes too low"));
}

TEST(Program, AbsurdOrOverlappingMemoriesAreRefused) {
  const std::string file = full_image().file();
  EXPECT_THAT(rejection(file, {kCode, 4_KiB, kData, 0_B, 0, {}}), HasSubstr("data memory is 0 bytes"));
  EXPECT_THAT(rejection(file, {kCode, 4_KiB, ~Address{0}, 4_KiB, 0, {}}), HasSubstr("end of the address space"));
  EXPECT_THAT(rejection(file, {kCode, 1_MiB, kData, 16_KiB, 0, {}}), HasSubstr("overlaps its data memory"));
}

TEST(Program, HartsShareItButNotTheirData) {
  TestImage image({lui(kA0, kData >> 12), load(kWord, kA1, kA0), csrr(kA2, kMhartid), store(kWord, kA2, kA0)});
  image.segments.push_back({kData, PF_R | PF_W, "\x07", 4});
  const auto program = image.load();
  std::vector<Hart> harts;
  for (std::uint32_t id = 0; id < 1000; ++id) {
    step(harts.emplace_back(Hart::Config{kCode, 4_KiB, kData, 64_MiB, id, {}}, program), 4);
  }
  for (std::uint32_t id = 0; id < 1000; ++id) {
    std::uint32_t stored = 0;
    ASSERT_TRUE(harts[id].read_memory(kData, std::as_writable_bytes(std::span(&stored, 1))));
    ASSERT_EQ(stored, id);
    ASSERT_EQ(harts[id].x(kA1), 7);
  }
}

TEST(Program, AWritableExecutableSegmentRunsFromDataMemory) {
  TestImage image({addi(kA0, kZero, 5)});
  image.header.e_entry = image.segments[0].address = kData;
  image.segments[0].flags |= PF_W;
  Hart hart(kTestHart, image.load());
  step(hart);
  EXPECT_EQ(hart.x(kA0), 5);
}

}  // namespace
}  // namespace systole::assembler
