#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <systole/common/port_config.hpp>
#include <systole/sm/sm_clock.hpp>
#include <vector>

namespace systole::sm {

/// An access to memory that is not behind the SM's L2. It goes through the socket, uncached, and its data comes later.
struct OutsideAccess {
  enum class Kind : std::uint8_t { kRead, kWrite, kUpdate };

  Kind kind = Kind::kRead;
  Cycles start{};
  std::string place{};  ///< Of the instruction, for a fault.
  std::vector<AddressRange> pieces{};
  std::vector<std::byte> data{};  ///< The pieces, packed.

  /// Changes what an update has read. No other access of the SM touches those bytes until they are written back.
  std::function<void(std::span<std::byte>)> modify{};
  std::function<void(Tick, std::span<const std::byte>)> done{};

  /// The bytes are what to write.
  void add(Address address, std::size_t size, const std::byte* bytes = nullptr) {
    if (!pieces.empty() && pieces.back().base + pieces.back().size.count() == address) {
      pieces.back().size += Bytes{size};
    } else {
      pieces.push_back({address, Bytes{size}});
    }
    if (bytes != nullptr) {
      data.insert(data.end(), bytes, bytes + size);
    } else {
      data.resize(data.size() + size);
    }
  }
};

}  // namespace systole::sm
