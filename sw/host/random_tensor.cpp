#include <algorithm>
#include <array>
#include <cstring>
#include <systole/host/random_tensor.hpp>
#include <systole/numerics/convert.hpp>

namespace systole {
namespace {

/// SplitMix64 (Steele, Lea and Flood, 2014). The standard distributions differ between libraries, and are slower.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30U) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27U) * 0x94d049bb133111eb;
    return z ^ z >> 31U;
  }

 private:
  std::uint64_t state_;
};

}  // namespace

Tensor random_tensor(const Buffer& buffer, std::uint64_t seed) {
  for (const char letter : buffer.name) {
    seed = Random(seed).next() + static_cast<unsigned char>(letter);
  }
  Random random(Random(seed).next());
  Tensor tensor = Tensor::zeros(buffer.type, buffer.whole_shape());
  constexpr std::size_t kBlock = 1024;
  const std::size_t element = hal::size_of(buffer.type);
  std::array<std::uint64_t, kBlock> words{};
  std::array<float, kBlock> floats{};
  for (std::span<std::byte> left = tensor.bytes; !left.empty();) {
    const std::span<std::byte> block = left.first(std::min(left.size(), kBlock * element));
    left = left.subspan(block.size());
    if (hal::is_float(buffer.type)) {
      for (std::size_t i = 0; i < kBlock; i += 2) {
        const std::uint64_t word = random.next();
        floats[i] = static_cast<float>(static_cast<std::int32_t>(word)) * 0x1p-31F;
        floats[i + 1] = static_cast<float>(static_cast<std::int32_t>(word >> 32U)) * 0x1p-31F;
      }
      convert(DataType::kF32, std::as_bytes(std::span(floats).first(block.size() / element)), buffer.type, block);
    } else {
      const std::uint64_t mask = buffer.type == DataType::kBool ? 0x0101'0101'0101'0101 : ~0ULL;
      std::generate_n(words.begin(), kBlock * element / 8, [&] { return random.next() & mask; });
      std::memcpy(block.data(), words.data(), block.size());
    }
  }
  return tensor;
}

}  // namespace systole
