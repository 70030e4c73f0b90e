#include <gtest/gtest.h>

#include <array>
#include <systole/common/sparse_storage.hpp>

namespace systole {
namespace {

using Six = std::array<std::uint8_t, 6>;
constexpr Six kBytes{1, 2, 3, 4, 5, 6};
constexpr Address kEdge = SparseStorage::kPage.count();

Six read(const SparseStorage& storage, Address address) {
  Six bytes = {9, 9, 9, 9, 9, 9};
  storage.read(address, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

TEST(SparseStorage, ZerosOverwriteButTakeNoNewPage) {
  SparseStorage storage;
  const Six zeros{};
  storage.write(0, std::as_bytes(std::span(kBytes)));
  storage.write(0, std::as_bytes(std::span(zeros)));
  storage.write(kEdge, std::as_bytes(std::span(zeros)));
  EXPECT_EQ(read(storage, 0), zeros);
  EXPECT_EQ(storage.allocated(), SparseStorage::kPage);
}

TEST(SparseStorage, ReadsZerosWithoutAllocating) {
  const SparseStorage storage;
  EXPECT_EQ(read(storage, 1ULL << 60U), Six{});
  EXPECT_EQ(storage.allocated(), 0_B);
}

TEST(SparseStorage, AWriteMayCrossPagesAndAllocatesOnlyThose) {
  SparseStorage storage;
  EXPECT_EQ(read(storage, 1000 * kEdge - 2), Six{});
  storage.write(1000 * kEdge - 2, std::as_bytes(std::span(kBytes)));
  EXPECT_EQ(read(storage, 1000 * kEdge - 3), (Six{0, 1, 2, 3, 4, 5}));
  EXPECT_EQ(storage.allocated(), SparseStorage::kPage * 2);
}

TEST(SparseStorage, ScattersAndGathersRunByRun) {
  SparseStorage storage;
  storage.scatter(StridedRange::rows(kEdge - 4, 2_B, 3, 3), std::as_bytes(std::span(kBytes)).data());
  EXPECT_EQ(read(storage, kEdge - 3), (Six{2, 0, 3, 4, 0, 5}));
  Six bytes{};
  storage.gather({kEdge - 4, 1_B, {{{3, 3}, {2, 1}, {}}}}, std::as_writable_bytes(std::span(bytes)).data());
  EXPECT_EQ(bytes, (Six{1, 3, 5, 2, 4, 6}));
}

TEST(SparseStorage, APageStaysWhereItIs) {
  SparseStorage storage;
  const std::span<std::byte> page = storage.page(kEdge + 5);
  for (Address i = 2; i < 40; ++i) {
    storage.page(i * kEdge);
  }
  page[1] = std::byte{7};
  EXPECT_EQ(read(storage, kEdge), (Six{0, 7}));
}

}  // namespace
}  // namespace systole
