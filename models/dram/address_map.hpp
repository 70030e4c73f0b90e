#pragma once

#include <array>
#include <cstdint>
#include <systole/common/units.hpp>
#include <systole/dram/dram_config.hpp>

namespace systole::dram {

/// Where addresses live. Memory is cut into blocks of one row each. A stripe is as many consecutive blocks as there are
/// channels, and is one row of the same bank in each. A tier is as many consecutive stripes as a channel has banks.
/// Hashing permutes the channels within each stripe and the banks within each tier.
class AddressMap {
 public:
  struct Place {
    unsigned channel;
    unsigned bank;         ///< Within the channel: rank, group and bank, from the top bit down.
    std::uint64_t stripe;  ///< Tells the rows of one bank apart.
  };

  explicit AddressMap(const DramConfig& config);

  /// block / channels, without a division.
  std::uint64_t stripe_of(std::uint64_t block) const {
    return static_cast<std::uint64_t>((Uint128{block << 1U} * reciprocal_) >> 64U);
  }

  Place place_of(std::uint64_t block) const {
    const std::uint64_t stripe = stripe_of(block);
    const auto position = static_cast<unsigned>(block - stripe * channels_);
    const std::uint32_t both = hash(stripe);
    const unsigned shift = both >> kBankBits;
    return {power_of_two_ ? position ^ shift : wrapped(position + shift), both & bank_mask_, stripe};
  }

  /// Stripe i of a tier is in bank i XOR this.
  unsigned first_bank_of(std::uint64_t tier) const { return hash(tier * (bank_mask_ + 1)) & bank_mask_; }

 private:
  static constexpr unsigned kBankBits = 8;

  /// The bank in the low byte, and above it what moves the channel.
  std::uint32_t hash(std::uint64_t stripe) const {
    return tables_[0][stripe & 0xFFU] ^ tables_[1][(stripe >> 8U) & 0xFFU] ^ tables_[2][(stripe >> 16U) & 0xFFU] ^
           tables_[3][(stripe >> 24U) & 0xFFU];
  }
  unsigned wrapped(unsigned channel) const { return channel - static_cast<unsigned>(stripe_of(channel)) * channels_; }

  unsigned channels_;
  unsigned bank_mask_;
  bool power_of_two_;
  std::uint64_t reciprocal_;  ///< 2^63 / channels, rounded up: exact for blocks below 2^53.
  std::array<std::array<std::uint32_t, 256>, 4> tables_{};
};

}  // namespace systole::dram
