#include <gmock/gmock.h>

#include <map>
#include <random>
#include <systole/mxu/fold_walk.hpp>
#include <systole/numerics/passes.hpp>

namespace systole {
namespace {

using testing::HasSubstr;

constexpr std::uint64_t kStride = 0x100;
constexpr hal::MxuCommand kProduct{3, 5, 7, {0x10000, kStride}, {0x20000, kStride}, {0x30000, kStride}};

template <class Change>
std::string problem(Change change) {
  hal::MxuCommand product = kProduct;
  change(product);
  Command command;
  std::memcpy(command.words.data(), &product, sizeof product);
  return decode_product(command).value_or("none");
}

TEST(FoldWalk, DecodingSaysWhatIsWrongWithADescriptor) {
  EXPECT_EQ(problem([](auto& p) { p.type = DataType{12}; }), "12 is not the code of a type");
  EXPECT_THAT(problem([](auto& p) { p.type = DataType::kI32; }), HasSubstr("multiplies floats or i8"));
  EXPECT_THAT(problem([](auto& p) { p.out_type = DataType::kI8; }), HasSubstr("cannot be stored as"));
  EXPECT_THAT(problem([](auto& p) { p.add = 2; }), HasSubstr("bits set that mean nothing"));
  EXPECT_THAT(problem([](auto& p) { p.k = (1ULL << 32U) + 1; }), HasSubstr("from 1 to 2^32"));
  EXPECT_THAT(problem([](auto& p) { p.b.stride = 1ULL << 62U; }), HasSubstr("past the end of the address space"));
  EXPECT_EQ(problem([](auto& p) { p.c.stride = 19; }), "c's rows of 20 bytes overlap at a stride of 19");
  EXPECT_EQ(problem([](auto& p) { p.c.address = 0x1000d; }), "c overlaps a at 0x1000d");
  EXPECT_EQ(problem([](auto& p) { p.c.address = 0x20600; }), "c overlaps b at 0x20600");
}

TEST(FoldWalk, CMayLieBetweenTheRowsOfAnOperand) {
  EXPECT_EQ(problem([](auto& p) { p.c.address = 0x1000e; }), "none");
}

TEST(FoldWalk, TheAddendMayBeCItselfButNotPartOfIt) {
  const auto with_addend = [](std::uint64_t m, hal::Matrix addend) {
    return problem([&](hal::MxuCommand& p) {
      p.m = m;
      p.add = 1;
      p.addend = addend;
    });
  };
  EXPECT_EQ(with_addend(3, kProduct.c), "none");
  EXPECT_EQ(with_addend(1, {0x30000, 0}), "none");
  EXPECT_EQ(with_addend(3, {0x30000, 0}), "c overlaps the addend, but not exactly at 0x30000");
}

/// Counts the products of a fold, by their indices, which it takes from the addresses of a, b and c.
void count_products(const hal::MxuCommand& product, const FoldWalk& walk, std::map<std::uint64_t, unsigned>& counts) {
  const FoldWalk::Step step = walk.step();
  const Fold& fold = step.fold;
  const std::uint64_t size = hal::size_of(product.type);
  const std::uint64_t m = (step.a.base - product.a.address) / kStride;
  const std::uint64_t k = step.a.base % kStride / size;
  const std::uint64_t n = walk.strip().c.base % kStride / 4;
  const auto block = [](hal::Matrix at, std::uint64_t rows, std::uint64_t width) {
    return StridedRange::rows(at.address, Bytes{width}, rows, kStride);
  };
  EXPECT_EQ(step.a, block(product.a.from(m, k * size), fold.m, fold.k * size));
  EXPECT_EQ(step.b, product.transpose_b != 0 ? block(product.b.from(n, k * size), fold.n, fold.k * size)
                                             : block(product.b.from(k, n * size), fold.k, fold.n * size));
  EXPECT_EQ(walk.strip().c, block(product.c.from(m, n * 4), fold.m, fold.n * 4));
  for (std::uint64_t i = 0; i < fold.m * fold.n * fold.k; ++i) {
    const std::uint64_t row = m + i % fold.m;
    const std::uint64_t col = n + i / fold.m % fold.n;
    const std::uint64_t term = k + i / fold.m / fold.n;
    EXPECT_TRUE(row < product.m && col < product.n && term < product.k);
    ++counts[((row * 16 + col) * 16 + term) * 16 + fold.pass];
  }
}

TEST(FoldWalk, EveryProductOfEveryPassIsInExactlyOneFold) {
  std::mt19937 random(1);
  const auto up_to = [&](unsigned most) { return static_cast<unsigned>(1 + random() % most); };
  for (unsigned round = 0; round < 120; ++round) {
    const MxuConfig config{.array = {up_to(5), up_to(5), static_cast<Dataflow>(round % 3)},
                           .accumulator_rows = up_to(12)};
    hal::MxuCommand product{up_to(11), up_to(11), up_to(11), kProduct.a, kProduct.b, kProduct.c};
    product.type = round % 4 == 0 ? DataType::kF32 : DataType::kBf16;
    product.transpose_b = random() % 2 == 0 ? 1 : 0;
    std::map<std::uint64_t, unsigned> counts;
    bool open = false;
    for (FoldWalk walk(config, product); !walk.done();) {
      count_products(product, walk, counts);
      ASSERT_EQ(walk.step().opens_strip, !open);
      open = !walk.step().closes_strip;
      const bool last = !open && walk.strip().ends_command;
      walk.advance();
      ASSERT_EQ(walk.done(), last);
    }
    ASSERT_EQ(counts.size(), product.m * product.n * product.k * passes_of(product.type));
    ASSERT_THAT(counts, testing::Each(testing::Pair(testing::_, 1)));
  }
}

}  // namespace
}  // namespace systole
