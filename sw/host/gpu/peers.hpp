#pragma once

#include <systole/gpu/gpu_config.hpp>
#include <systole/host/gpu/gpu_launch.hpp>
#include <vector>

namespace systole {

/// The GPU for which a launch is bound. Its functions throw InputError for a peer that the cluster lacks.
struct GpuRank {
  unsigned rank = 0;
  unsigned ranks = 1;
  bool multicasts = false;

  static GpuRank in(const ClusterConfig& cluster, unsigned rank) {
    return {rank, cluster.gpus(), cluster.switch_reduces};
  }

  /// One, or all.
  std::vector<unsigned> ranks_of(const Peer& peer) const;

  /// Of one place in one peer's memory, or in the multicast window.
  Address address_on(const Peer& peer, Address own) const;
};

}  // namespace systole
