#pragma once

#include <array>
#include <optional>
#include <systole/network/network.hpp>
#include <systole/pod/ici_config.hpp>
#include <systole/pod/slice.hpp>
#include <vector>

namespace systole {

/// The links of a slice of TPUs. Node n is chip n.
struct IciNetwork {
  using Ports = std::array<std::optional<Network::LinkId>, hal::kPorts>;

  /// Throws InputError if a fault names a link or a cube that the slice lacks, if cuts part it, or if there are too few
  /// spare cubes.
  IciNetwork(const IciConfig& ici, const Slice& slice);

  Network network;
  std::vector<Ports> ports;  ///< By chip: the link that each port sends on.
};

}  // namespace systole
