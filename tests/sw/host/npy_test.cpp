#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <random>
#include <systole/host/npy.hpp>

#include "scratch_folder.hpp"

namespace systole {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

template <class T>
std::vector<T> values_of(const Tensor& tensor) {
  std::vector<T> values(tensor.bytes.size() / sizeof(T));
  std::ranges::copy(tensor.bytes, reinterpret_cast<std::byte*>(values.data()));
  return values;
}

std::string with_header(const std::string& dictionary, char version = 1) {
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(dictionary.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + dictionary;
}

std::string npy(const std::string& descr, const std::string& shape, const std::string& data, bool fortran = false) {
  return with_header("{'descr': '" + descr + "', 'fortran_order': " + (fortran ? "True" : "False") + ", 'shape': (" +
                     shape + "), }\n") +
         data;
}

template <class T>
std::string vector_npy(const std::string& descr, const std::vector<T>& values) {
  return npy(descr, std::to_string(values.size()) + ",", bytes_of(values));
}

NpyReader open(const std::string& bytes) { return NpyReader{ScratchFolder{}.write("a.npy", bytes)}; }
std::string refusal_to_open(const std::string& bytes) {
  return refusal_of([&] { open(bytes); });
}
std::string refusal_to_read(const std::string& bytes, DataType type) {
  return refusal_of([&] { open(bytes).read(type); });
}

std::string saved(const Tensor& tensor) {
  std::ostringstream out;
  write_npy(out, tensor);
  return out.str();
}

TEST(Npy, WritesTheHeaderThatNumPyDoes) {
  EXPECT_EQ(saved(Tensor::zeros(DataType::kBf16, {3})),
            "\x93NUMPY\1\0v\0{'descr': '<f4', 'fortran_order': False, 'shape': (3,), }"s + std::string(60, ' ') + '\n' +
                std::string(12, '\0'));
}

TEST(Npy, ReadsAllThreeVersionsAndBothByteOrders) {
  for (const char version : {'\1', '\2', '\3'}) {
    NpyReader file =
        open(with_header(R"({"shape":(2L,),"fortran_order":False,"descr":">i2"})", version) + "\1\2\xFF\xFE");
    EXPECT_EQ(file.type(), DataType::kI32);
    EXPECT_THAT(values_of<std::int32_t>(file.read(DataType::kI32)), ElementsAre(258, -2));
    EXPECT_THAT(values_of<float>(file.read(DataType::kF32)), ElementsAre(258, -2));
  }
}

TEST(Npy, TwoRawBytesAreBf16) {
  NpyReader file = open(npy("|V2", "", "\xC0\x3F"));
  EXPECT_EQ(file.type(), DataType::kBf16);
  EXPECT_THAT(file.shape(), ElementsAre());
  EXPECT_THAT(values_of<float>(file.read(DataType::kF32)), ElementsAre(1.5F));
}

TEST(Npy, FortranOrderPutsTheFirstIndexFastest) {
  const Shape shape{67, 2, 1, 3, 70};
  std::vector<std::int32_t> stored(element_count(shape));
  std::vector<std::int32_t> expected;
  for (std::size_t i = 0; i < stored.size(); ++i) {
    expected.push_back(static_cast<std::int32_t>(i));
    stored[i / 420 + 67 * (i / 210 % 2 + 2 * (i / 70 % 3 + 3 * (i % 70)))] = expected.back();
  }
  EXPECT_EQ(values_of<std::int32_t>(open(npy("<i4", "67, 2, 1, 3, 70", bytes_of(stored), true)).read(DataType::kI32)),
            expected);
}

TEST(Npy, DoublesAreRoundedOnceToNearestEven) {
  // bf16 steps by 2^-7 from 1. By way of f32, the values just off a tie would land on it.
  const double tie = 1 + 0x1p-8;
  const std::string file =
      vector_npy<double>("<f8", {tie, tie + 0x1p-40, tie + 0x1p-7, tie + 0x1p-7 - 0x1p-40, -HUGE_VAL});
  EXPECT_THAT(values_of<std::uint16_t>(open(file).read(DataType::kBf16)),
              ElementsAre(0x3F80, 0x3F81, 0x3F82, 0x3F81, 0xFF80));
}

TEST(Npy, AValueThatDoesNotFitIsNamedWithItsIndex) {
  EXPECT_THAT(refusal_to_read(npy("|u1", "2, 2", "\1\x80\1\1", true), DataType::kI8),
              HasSubstr("a.npy: element [1, 0] is 128, which i8 cannot hold"));
  std::vector<std::int64_t> many(40'000);
  many[39'000] = -1;
  EXPECT_THAT(refusal_to_read(vector_npy("<i8", many), DataType::kU64), HasSubstr("[39000] is -1"));
  EXPECT_THAT(refusal_to_read(vector_npy<int>("<i4", {256, 257}), DataType::kBf16), HasSubstr("[1] is 257"));
  EXPECT_THAT(refusal_to_read(vector_npy<int>("<i4", {1, 2}), DataType::kBool), HasSubstr("[1] is 2"));
  EXPECT_THAT(refusal_to_read(vector_npy<float>("<f4", {-128, 0.5}), DataType::kI8), HasSubstr("[1] is 0.5"));
  EXPECT_THAT(refusal_to_read(vector_npy<float>("<f4", {-0x1p31, 0x1p31}), DataType::kI32), HasSubstr("[1] is 2"));
  EXPECT_THAT(refusal_to_read(vector_npy<float>("<f4", {NAN}), DataType::kI32), HasSubstr("[0] is nan"));
  EXPECT_THAT(refusal_to_read(vector_npy<float>("<f4", {65519, NAN, INFINITY, 65520}), DataType::kF16),
              HasSubstr("[3] is 65520"));
  EXPECT_THAT(refusal_to_read(vector_npy<float>("<f4", {INFINITY}), DataType::kF8E4M3), HasSubstr("[0] is inf"));
  EXPECT_THAT(refusal_to_read(vector_npy<double>("<f8", {1e300}), DataType::kF32), HasSubstr("[0] is 1e+300"));
}

TEST(Npy, EveryTruncationIsRefusedOnOpening) {
  const std::string whole = saved(Tensor::zeros(DataType::kF32, {2, 3}));
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT(refusal_to_open(whole.substr(0, size)), HasSubstr("bytes, found " + std::to_string(size)));
  }
  EXPECT_THAT(refusal_to_open(whole.substr(0, 130)), HasSubstr("a.npy: truncated: expected 152 bytes"));
  EXPECT_THAT(refusal_to_open(whole + whole), HasSubstr("save one array to a file"));
}

TEST(Npy, WhatIsNotAnArrayOfRealNumbersIsNamed) {
  EXPECT_THAT(refusal_to_open(npy("<c8", "0,", "")), HasSubstr("complex"));
  EXPECT_THAT(refusal_to_open(npy("|O", "0,", "")), HasSubstr("Python objects"));
  EXPECT_THAT(refusal_to_open(npy("<U3", "0,", "")), HasSubstr("strings"));
  EXPECT_THAT(refusal_to_open(with_header("{'descr': [('a', '<f4')]}")), HasSubstr("named fields"));
  EXPECT_THAT(refusal_to_open(with_header("{'descr': '<f4'}")), HasSubstr("damaged header"));
  EXPECT_THAT(refusal_to_open(with_header("{}", 4)), HasSubstr("format 4.0"));
  EXPECT_THAT(refusal_to_open(npy("<f4", "-1,", "")), HasSubstr("expected a size"));
  EXPECT_THAT(refusal_to_open(npy("<f4", "4294967296, 4294967296", "")), HasSubstr("too large"));
  EXPECT_THAT(refusal_to_open("PK\3\4 zipped"), HasSubstr(".npz"));
  EXPECT_THAT(refusal_to_open("1,2,3\n"), HasSubstr("not a .npy file"));
}

TEST(Npy, APipeIsReadOnce) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const std::string bytes = npy("|b1", "3,", "\0\1\7"s);
  ASSERT_EQ(::write(ends[1], bytes.data(), bytes.size()), std::ssize(bytes));
  NpyReader file{"/dev/fd/" + std::to_string(ends[0])};
  ::close(ends[0]);
  ::close(ends[1]);
  EXPECT_THAT(values_of<std::uint8_t>(file.read(DataType::kBool)), ElementsAre(0, 1, 1));
  EXPECT_THAT(refusal_of([&] { file.read(DataType::kBool); }), HasSubstr("only once"));
}

TEST(Npy, WhatIsWrittenReadsBackInEveryType) {
  std::mt19937_64 random{3};
  for (unsigned i = 0; i < 10 * hal::kDataTypes; ++i) {
    const auto type = static_cast<DataType>(i % hal::kDataTypes);
    Shape shape(random() % 4);
    std::ranges::generate(shape, [&] { return random() % 40; });
    Tensor tensor = Tensor::zeros(type, shape);
    // A clear exponent bit keeps NaNs out, as they do not keep their payloads.
    const unsigned mask = is_float(type) ? 0xBF : 0xFF;
    std::ranges::generate(tensor.bytes,
                          [&] { return static_cast<std::byte>(random() & (type == DataType::kBool ? 1 : mask)); });
    ASSERT_TRUE(open(saved(tensor)).read(type) == tensor) << name_of(type) << to_text(shape);
  }
}

}  // namespace
}  // namespace systole
