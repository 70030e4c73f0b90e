#pragma once

#include <array>
#include <string>
#include <systole/link/link_config.hpp>
#include <vector>

namespace systole {

/// How a generation of TPUs joins into slices.
struct IciConfig {
  enum class Wrap : std::uint8_t {
    kWholeAxis,  ///< An axis wraps when it is as long as the pod's.
    kCubes,      ///< Every axis wraps when the slice is made of whole cubes, which optical switches join.
  };

  /// Both directions between two chips.
  struct Fault {
    unsigned one = 0;
    unsigned other = 0;
    double slowdown = 0;  ///< What divides its bandwidth; 0 if it is cut.
    std::string origin{};
  };

  static constexpr unsigned kCubeSide = 4;

  unsigned ports = 0;  ///< 4 or 6; 0 if it forms no slices.
  LinkConfig link{};
  Cycles startup{};  ///< From a send queue's taking a command to its first request.
  unsigned queue_depth = 16;
  Bytes chunk = 256_KiB;  ///< The most that travels as one message.

  std::array<unsigned, 3> pod{1, 1, 1};
  Wrap wrap = Wrap::kWholeAxis;
  bool twisted = false;
  Cycles optical_latency{};  ///< Of a link between cubes, in place of the link's own.
  Cycles reconfiguration{};  ///< For the optical switches to swap cubes.
  unsigned spare_cubes = 0;
  std::vector<unsigned> failed_cubes{};
  std::vector<Fault> faults{};

  Cycles jitter{};  ///< See Network::set_jitter.
  std::uint64_t seed = 0;
};

}  // namespace systole
