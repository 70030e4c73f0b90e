#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>
#include <systole/dram/address_map.hpp>
#include <vector>

namespace systole::dram {
namespace {

TEST(DramAddressMap, WithoutHashingTheOrderIsColumnChannelBankRow) {
  const AddressMap map({.channels = 8, .hashing = false});
  const auto place = map.place_of(0b101'1101'011);
  EXPECT_EQ(place.channel, 0b011U);
  EXPECT_EQ(place.bank, 0b1101U);
  EXPECT_EQ(place.stripe, 0b101'1101U);
}

TEST(DramAddressMap, ATierHoldsOneRowOfEveryBankOfEveryChannel) {
  std::mt19937_64 random(1);
  for (const unsigned channels : {1U, 2U, 3U, 12U, 16U, 40U, 80U, 1000U, 1024U}) {
    for (const unsigned banks : {1U, 4U, 64U}) {
      const AddressMap map({.channels = channels, .bank_groups = 1, .banks = banks});
      const std::uint64_t tier = random() % (1U << 22U);
      std::set<std::pair<unsigned, unsigned>> seen;
      for (unsigned i = 0; i < channels * banks; ++i) {
        const auto place = map.place_of(tier * channels * banks + i);
        ASSERT_LT(place.channel, channels);
        ASSERT_EQ(place.bank, (i / channels) ^ map.first_bank_of(tier));
        ASSERT_LT(place.bank, banks);
        seen.emplace(place.channel, place.bank);
      }
      EXPECT_EQ(seen.size(), channels * banks);
    }
  }
}

TEST(DramAddressMap, HashingSpreadsEveryPowerOfTwoStrideEvenly) {
  for (const unsigned channels : {2U, 8U, 16U, 32U, 64U}) {
    const AddressMap map({.channels = channels});
    for (unsigned shift = 0; shift < 20; ++shift) {
      std::vector<unsigned> of_channel(channels);
      std::vector<unsigned> of_bank(16);
      for (std::uint64_t i = 0; i < 1024; ++i) {
        ++of_channel[map.place_of(i << shift).channel];
        ++of_bank[map.place_of(i << shift).bank];
      }
      EXPECT_EQ(std::ranges::max(of_channel), 1024 / channels) << channels << " channels, shift " << shift;
      EXPECT_EQ(std::ranges::max(of_bank), 1024 / 16) << channels << " channels, shift " << shift;
    }
  }
}

}  // namespace
}  // namespace systole::dram
