#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The framing of GDB's remote serial protocol.
namespace systole::gdb {

inline constexpr std::size_t kLargestPacket = 0x4000;

/// Finds packets in a stream of bytes, however it is cut up.
class PacketReader {
 public:
  enum class Event : std::uint8_t { kNone, kPacket, kCorrupt, kResend, kInterrupt };

  Event feed(char byte);

  /// After kPacket, until the next byte.
  const std::string& packet() const { return packet_; }

 private:
  enum class Phase : std::uint8_t { kBetween, kBody, kChecksum };

  Phase phase_ = Phase::kBetween;
  std::string packet_;
  std::string checksum_;
};

/// Like "$OK#9a".
std::string framed(std::string_view body);

std::string to_hex(std::span<const std::byte> bytes);
std::optional<std::vector<std::byte>> bytes_from_hex(std::string_view text);
std::optional<std::uint64_t> number_from_hex(std::string_view text);

}  // namespace systole::gdb
