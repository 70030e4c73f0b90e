#include <gmock/gmock.h>

#include <systole/config/text_file.hpp>

#include "scratch_folder.hpp"

namespace systole {
namespace {

using namespace std::string_view_literals;
using testing::HasSubstr;

std::string text_of(std::string_view bytes) { return read_text_file(ScratchFolder{}.write("file", bytes), 100_B); }

TEST(TextFile, EveryLineEndingAndSpaceBecomesThePlainOne) {
  EXPECT_EQ(text_of("\uFEFFa\r\nb\rc\u00A0d\u200B\n\ne"), "a\nb\nc d\n\ne\n");
}

TEST(TextFile, EveryEncodingBecomesUtf8) {
  EXPECT_EQ(text_of("\xFF\xFE\xB5\0\x3D\xD8\x00\xDE"sv), "µ\U0001F600\n");
  EXPECT_EQ(text_of("\xFE\xFF\0\xB5\x20\xAC"sv), "µ€\n");
  EXPECT_EQ(text_of("x\0y\0"sv), "xy\n");
  EXPECT_EQ(text_of("\xFF\xFE\0\0\xB5\0\0\0"sv), "µ\n");
  EXPECT_EQ(text_of("1\xB5s \x80 \xE9"), "1µs € é\n");
}

TEST(TextFile, WhatIsNotTextIsRefusedByName) {
  const ScratchFolder folder;
  EXPECT_THAT(refusal_of([] { text_of(" \r\n"); }), HasSubstr("file: the file is empty"));
  EXPECT_THAT(refusal_of([] { text_of("a\nb\1"); }), HasSubstr("file:2: not a text file"));
  EXPECT_THAT(refusal_of([] { text_of(std::string(101, 'a')); }), HasSubstr("the limit is 100 bytes"));
  EXPECT_THAT(refusal_of([&] { read_text_file(folder.path(), 100_B); }), HasSubstr("directory"));
  EXPECT_THAT(refusal_of([&] { read_text_file(folder / "absent", 100_B); }), HasSubstr("absent: cannot read"));
}

}  // namespace
}  // namespace systole
