#pragma once

#include <cstdint>
#include <systole/common/units.hpp>

namespace systole {

inline constexpr unsigned kLineSize = 128;
inline constexpr unsigned kSectorSize = 32;

/// Some of the four sectors of one line.
struct LineRequest {
  std::uint64_t line = 0;    ///< Its offset in device memory, over the size of a line.
  std::uint8_t sectors = 0;  ///< A bit for each.
};

constexpr unsigned count_sectors(unsigned sectors) { return (0x4332'3221'3221'2110ULL >> (4 * sectors)) & 0xFU; }

/// What lies between an SM's L1 and device memory. It only keeps time: the bytes are in one place.
class LinePath {
 public:
  struct Reply {
    Cycles done;
    unsigned missed = 0;  ///< Sectors.
  };

  virtual ~LinePath() = default;

  /// Each is sent through the SM's port in cycle `at`. Calls may be out of order by a few hundred cycles.
  virtual Reply read(unsigned port, Cycles at, LineRequest request) = 0;
  virtual Cycles write(unsigned port, Cycles at, LineRequest request) = 0;

  /// Atomics, of which up to `repeats` fall on one word.
  virtual Cycles update(unsigned port, Cycles at, LineRequest request, unsigned repeats) = 0;

  /// Hands a port a copy of a reply that reaches another in cycle `at`.
  virtual Cycles deliver(unsigned port, Cycles at, unsigned bytes) = 0;

  /// For a sampled run: traffic that was left out would have brought in this much at that time, and pushed older lines
  /// out.
  virtual void displace(Cycles at, Bytes size) = 0;

  /// A request for this line will follow soon. This changes no result, only the host's speed.
  virtual void expect(std::uint64_t line) const = 0;

  /// What a port carries each way in a cycle.
  virtual unsigned port_width() const = 0;
};

}  // namespace systole
