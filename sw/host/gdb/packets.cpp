#include <fmt/core.h>

#include <numeric>
#include <systole/common/parsed_number.hpp>
#include <systole/host/gdb/packets.hpp>

namespace systole::gdb {
namespace {

unsigned checksum_of(std::string_view body) {
  return std::accumulate(body.begin(), body.end(), 0U,
                         [](unsigned sum, char byte) { return (sum + static_cast<unsigned char>(byte)) % 256; });
}

}  // namespace

PacketReader::Event PacketReader::feed(char byte) {
  constexpr char kControlC = 3;
  if (byte == '$') {
    phase_ = Phase::kBody;
    packet_.clear();
    checksum_.clear();
  } else if (phase_ == Phase::kBetween) {
    const Event other = byte == '-' ? Event::kResend : Event::kNone;
    return byte == kControlC ? Event::kInterrupt : other;
  } else if (phase_ == Phase::kChecksum) {
    checksum_ += byte;
  } else if (byte == '#') {
    phase_ = Phase::kChecksum;
  } else if (packet_.size() <= kLargestPacket) {
    packet_ += byte;
  }
  if (checksum_.size() < 2) {
    return Event::kNone;
  }
  phase_ = Phase::kBetween;
  const bool whole = packet_.size() <= kLargestPacket && number_from_hex(checksum_) == checksum_of(packet_);
  return whole ? Event::kPacket : Event::kCorrupt;
}

std::string framed(std::string_view body) { return fmt::format("${}#{:02x}", body, checksum_of(body)); }

std::string to_hex(std::span<const std::byte> bytes) {
  std::string text;
  for (const std::byte byte : bytes) {
    text += fmt::format("{:02x}", static_cast<unsigned>(byte));
  }
  return text;
}

std::optional<std::vector<std::byte>> bytes_from_hex(std::string_view text) {
  std::vector<std::byte> bytes;
  for (; text.size() >= 2; text.remove_prefix(2)) {
    const auto byte = number_from_hex(text.substr(0, 2));
    if (!byte) {
      return std::nullopt;
    }
    bytes.push_back(static_cast<std::byte>(*byte));
  }
  return text.empty() ? std::optional(bytes) : std::nullopt;
}

std::optional<std::uint64_t> number_from_hex(std::string_view text) { return parsed_number<std::uint64_t>(text, 16); }

}  // namespace systole::gdb
