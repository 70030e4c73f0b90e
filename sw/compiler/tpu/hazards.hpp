#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <map>
#include <systole/common/units.hpp>

namespace systole::compiler::tpu {

/// A command, and the queue that finishes it after those with lower numbers.
struct Stamp {
  std::uint32_t lane = 0;
  std::uint32_t command = 0;
};

/// At most one for each lane.
using Stamps = boost::container::small_vector<Stamp, 4>;

void keep_latest(Stamps& stamps, Stamp stamp);

/// A span that holds all that a command reads or writes of one operand. It may be empty.
struct Touch {
  Address low = 0;
  Address high = 0;
  std::uint32_t writer = 0;  ///< See Home. 0 for a read.
};

/// Which commands last touched each byte.
class Hazards {
 public:
  /// Adds the commands that must finish first.
  void collect(const Touch& touch, Stamps& needs) const;

  void record(const Touch& touch, Stamp stamp);
  void clear() { segments_.clear(); }

 private:
  struct Segment {
    Address end = 0;
    std::uint32_t writer = 0;
    Stamps writers{};
    Stamps readers{};
    Stamps before{};  ///< What the writers came after.
  };

  using Segments = std::map<Address, Segment>;

  /// Makes a segment start here if one holds the address, and returns the first from here on.
  Segments::iterator split(Address address);

  Segments segments_;
};

}  // namespace systole::compiler::tpu
