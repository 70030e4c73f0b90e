#pragma once

#include <cstdint>
#include <span>
#include <systole/cache/line_path.hpp>

namespace systole {

class DeviceMemory;

/// Some lines of another GPU's memory, which one instruction asks for together.
struct PeerRequest {
  enum class Kind : std::uint8_t {
    kRead,
    kWrite,
    kReduce,  ///< An atomic with no result.
    kFetchAndUpdate,
  };

  /// In place of a rank: the switch copies a write to every GPU of the domain, and adds up what they read.
  static constexpr unsigned kMulticast = ~0U;

  Kind kind;
  unsigned rank;
  std::span<const LineRequest> lines;
};

/// What lies between one GPU and the others of its cluster. Like a LinePath, it only keeps time.
class PeerPath {
 public:
  virtual ~PeerPath() = default;

  virtual unsigned rank() const = 0;
  virtual unsigned ranks() const = 0;
  virtual DeviceMemory& memory_of(unsigned rank) = 0;

  /// Those that a multicast address reaches, this one included. None if the switch cannot multicast.
  virtual std::span<const unsigned> multicast_ranks() const = 0;

  /// When the data, or the acknowledgement, is back. A read of those lines over there waits for a write's arrival.
  virtual Cycles request(Cycles at, const PeerRequest& request) = 0;

  /// What a fence takes, once writes to that rank are acknowledged, to flush the way there.
  virtual Cycles flush_time(unsigned rank) const = 0;
};

}  // namespace systole
