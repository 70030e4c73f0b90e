#pragma once

#include <deque>
#include <systole/common/cycle_clock.hpp>
#include <systole/gpu/gpu_config.hpp>
#include <systole/network/network.hpp>
#include <systole/sm/peer_path.hpp>
#include <vector>

namespace systole {

class L2Timing;
class Memory;
class Unit;

/// What joins the GPUs of a cluster: an NVSwitch for each domain and, if there are several, one InfiniBand switch that
/// never blocks. A GPU has one link to and one from each of its switches, which stand for all of that kind.
class GpuFabric {
 public:
  struct Attachment {
    Network::LinkId up;
    Network::LinkId down;
  };

  /// One GPU's end. Its chip fills in what peers may reach.
  class Port final : public PeerPath {
   public:
    Port(GpuFabric& fabric, unsigned its_rank) : fabric_(fabric), rank_(its_rank) {}

    unsigned rank() const override { return rank_; }
    unsigned ranks() const override { return fabric_.config_.gpus(); }
    DeviceMemory& memory_of(unsigned other) override { return *fabric_.ports_[other].memory; }
    std::span<const unsigned> multicast_ranks() const override;
    Cycles request(Cycles at, const PeerRequest& request) override;
    Cycles flush_time(unsigned other) const override;

    GpuFabric& fabric() const { return fabric_; }

    Attachment nvlink{};
    std::optional<Attachment> infiniband{};
    DeviceMemory* memory = nullptr;
    L2Timing* l2 = nullptr;
    Memory* hbm = nullptr;
    std::vector<Unit*> links{};  ///< Those to and from it.

   private:
    /// When its L2 has served the lines of a request that was sent `at` and has arrived.
    Cycles serve(Cycles at, Cycles arrival, const PeerRequest& request) const;
    Cycles multicast(Cycles at, const PeerRequest& request);

    GpuFabric& fabric_;
    unsigned rank_;
  };

  /// Throws InputError if the GPUs lack the links that so many need.
  GpuFabric(const ClusterConfig& config, SharedClock clock);

  Network& network() { return network_; }
  Port& port(unsigned rank) { return ports_.at(rank); }

  /// Takes the links between two ranks, and says when the last byte has arrived. No bytes are one empty packet.
  Cycles carry(unsigned from, unsigned to, Bytes size, Cycles at);

  /// Of a signal between two ranks, which takes no room on the links.
  Cycles latency(unsigned from, unsigned to) const;

 private:
  bool in_one_domain(unsigned one, unsigned other) const { return config_.domain_of(one) == config_.domain_of(other); }
  Attachment attach(Network::Node chip, Network::Node hub, const GpuLinks& links, const char* medium);

  ClusterConfig config_;
  SharedClock clock_;
  Network network_;
  std::deque<Port> ports_;                      ///< By rank.
  std::vector<std::vector<unsigned>> domains_;  ///< The ranks of each.
};

/// Throws InputError if a cluster of so many GPUs cannot be formed, naming the nearest count that can.
void require_cluster(const ClusterConfig& config, std::uint64_t gpus);

}  // namespace systole
