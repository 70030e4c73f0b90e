#include <fmt/core.h>

#include <algorithm>
#include <systole/gpu/cluster/gpu_cluster.hpp>
#include <systole/network/network_link.hpp>

namespace systole {
namespace {

/// Holds the units of a switch's links to its GPUs.
class GpuSwitch : public sc_core::sc_module {
 public:
  GpuSwitch(const sc_core::sc_module_name& name, GpuFabric& fabric, Network::Node node,
            std::span<const unsigned> rank_of_chip, const SharedClock& clock)
      : sc_module(name) {
    Network& network = fabric.network();
    for (const Network::LinkId id : network.links_from(node)) {
      const Network::Node chip = network.link(id).to;
      const std::string link = fmt::format("{}{}", network.link(id).medium, chip);
      links_.push_back(std::make_unique<NetworkLink>(link.c_str(), network, id, clock));
      fabric.port(rank_of_chip[chip]).links.push_back(links_.back().get());
    }
  }

 private:
  std::vector<std::unique_ptr<NetworkLink>> links_;
};

}  // namespace

GpuCluster::GpuCluster(const sc_core::sc_module_name& name, Parts parts, const SharedClock& clock)
    : Pod(name, std::move(parts), clock) {}

std::unique_ptr<GpuCluster> GpuCluster::make(const char* name, const GpuConfig& config, SharedClock clock) {
  clock = shared_or_own(std::move(clock), config.sm.clock, name);
  const auto fabric = std::make_shared<GpuFabric>(config.cluster, clock);
  const unsigned gpus = config.cluster.gpus();
  std::vector<unsigned> rank_of_chip(gpus);
  for (unsigned rank = 0; rank < gpus; ++rank) {
    rank_of_chip[config.cluster.chip_of_rank[rank]] = rank;
  }
  Parts parts{fabric};
  for (Network::Node node = gpus; node < fabric->network().node_count(); ++node) {
    parts.switches.push_back(
        std::make_unique<GpuSwitch>(fabric->network().name_of(node).c_str(), *fabric, node, rank_of_chip, clock));
  }
  for (unsigned chip = 0; chip < gpus; ++chip) {
    parts.chips.push_back(std::make_unique<GpuChip>(fmt::format("chip{}", chip).c_str(), config, clock,
                                                    &fabric->port(rank_of_chip[chip])));
  }
  auto cluster = std::make_unique<GpuCluster>(name, std::move(parts), clock);
  cluster->fabric_ = fabric.get();
  cluster->chip_of_rank_ = config.cluster.chip_of_rank;
  return cluster;
}

}  // namespace systole
