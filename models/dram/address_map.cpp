#include <bit>
#include <systole/dram/address_map.hpp>

namespace systole::dram {
namespace {

// The hashes are remainders by primitive polynomials over GF(2), here by degree. Any n adjacent address bits then
// decide a remainder of degree n one to one, so every power-of-two stride visits all channels, and all banks, equally.
// Banks use the mirrored polynomials, so that the blocks of one channel still spread over them.
constexpr std::array<std::uint32_t, 15> kChannelPolynomials{0x1,   0x3,   0x7,   0xB,   0x13,   0x25,   0x43,  0x83,
                                                            0x11D, 0x211, 0x409, 0x805, 0x1053, 0x201B, 0x4443};
constexpr std::array<std::uint32_t, 9> kBankPolynomials{0x1, 0x3, 0x7, 0xD, 0x19, 0x29, 0x61, 0xC1, 0x171};

/// A remainder that is then taken modulo the channels needs this many more bits to favour none of them much.
constexpr unsigned kSpareBits = 4;

/// x^power modulo the polynomial.
std::uint32_t remainder_of(unsigned power, std::uint32_t polynomial) {
  const std::uint32_t top = std::bit_floor(polynomial);
  std::uint32_t remainder = top > 1 ? 1 : 0;
  for (unsigned i = 0; i < power; ++i) {
    remainder <<= 1U;
    remainder ^= (remainder & top) != 0 ? polynomial : 0;
  }
  return remainder;
}

}  // namespace

AddressMap::AddressMap(const DramConfig& config)
    : channels_(config.channels),
      bank_mask_(config.ranks * config.bank_groups * config.banks - 1),
      power_of_two_(std::has_single_bit(channels_)),
      reciprocal_(ceil_div(std::uint64_t{1} << 63U, channels_)) {
  const auto channel_bits = static_cast<unsigned>(std::countr_zero(std::bit_ceil(channels_)));
  const unsigned degree = channel_bits + (power_of_two_ ? 0 : kSpareBits);
  const std::uint32_t bank_polynomial = kBankPolynomials.at(static_cast<unsigned>(std::popcount(bank_mask_)));
  for (unsigned bit = 0; bit < 8 * tables_.size(); ++bit) {
    const std::uint32_t of_bit = config.hashing
                                     ? remainder_of(bit + degree, kChannelPolynomials.at(degree)) << kBankBits |
                                           remainder_of(bit, bank_polynomial)
                                     : (1U << bit) & bank_mask_;
    auto& table = tables_[bit / 8];
    const unsigned weight = 1U << (bit % 8);
    for (unsigned below = 0; below < weight; ++below) {
      table[weight + below] = table[below] ^ of_bit;
    }
  }
}

}  // namespace systole::dram
