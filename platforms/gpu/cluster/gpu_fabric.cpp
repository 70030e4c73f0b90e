#include <fmt/core.h>

#include <algorithm>
#include <systole/cache/l2_timing.hpp>
#include <systole/common/errors.hpp>
#include <systole/gpu/cluster/gpu_fabric.hpp>

namespace systole {
namespace {

Bytes bytes_in(std::span<const LineRequest> lines) {
  std::uint64_t sectors = 0;
  for (const LineRequest& line : lines) {
    sectors += count_sectors(line.sectors);
  }
  return Bytes{sectors * kSectorSize};
}

}  // namespace

void require_cluster(const ClusterConfig& config, std::uint64_t gpus) {
  if (gpus > 1 && config.nvlink.bandwidth == Bandwidth{}) {
    throw InputError("this GPU has no NVLink (nvlink.bandwidth is 0), so the only slice is 1; try -p h100 or -p a100");
  }
  if (gpus > config.domain && config.infiniband.bandwidth == Bandwidth{}) {
    throw InputError(fmt::format(
        "this GPU has no InfiniBand (infiniband.bandwidth is 0), so the largest slice is one NVLink domain: {}",
        config.domain));
  }
  if (gpus > ClusterConfig::kMostGpus) {
    throw InputError(fmt::format("that is {} GPUs, and the largest cluster has {}", gpus, ClusterConfig::kMostGpus));
  }
}

GpuFabric::GpuFabric(const ClusterConfig& config, SharedClock clock) : config_(config), clock_(std::move(clock)) {
  const unsigned gpus = config.gpus();
  require(gpus >= 2 && config.domain >= 1 && config.slowdown >= 1, "a cluster",
          "it needs at least two GPUs, and a domain and a slowdown of at least 1");
  require_cluster(config, gpus);
  std::vector<unsigned> rank_of_chip(gpus, gpus);
  for (unsigned rank = 0; rank < gpus; ++rank) {
    const unsigned chip = config.chip_of_rank[rank];
    require(chip < gpus && rank_of_chip[chip] == gpus, "a cluster", "its ranks must name each chip once");
    rank_of_chip[chip] = rank;
    ports_.emplace_back(*this, rank);
    network_.add_node(fmt::format("chip{}", rank), false);
  }
  domains_.resize(ceil_div(gpus, config.domain));
  for (std::size_t domain = 0; domain < domains_.size(); ++domain) {
    network_.add_node(fmt::format("nvswitch{}", domain));
  }
  const bool has_spine = domains_.size() > 1;
  const Network::Node spine = has_spine ? network_.add_node("ibswitch") : Network::Node{};
  for (unsigned chip = 0; chip < gpus; ++chip) {
    Port& its = ports_[rank_of_chip[chip]];
    GpuLinks nvlink = config.nvlink;
    if (chip == config.slow_chip) {
      nvlink.bandwidth =
          Bandwidth{static_cast<std::uint64_t>(std::max(1.0, nvlink.bandwidth.real() / config.slowdown))};
    }
    its.nvlink = attach(chip, gpus + chip / config.domain, nvlink, "nvlink");
    if (has_spine) {
      its.infiniband = attach(chip, spine, config.infiniband, "infiniband");
    }
    domains_[chip / config.domain].push_back(its.rank());
  }
  network_.set_jitter(config.jitter, config.seed);
}

GpuFabric::Attachment GpuFabric::attach(Network::Node chip, Network::Node hub, const GpuLinks& links,
                                        const char* medium) {
  LinkConfig link{clock_->frequency(), links.bandwidth, links.latency / 2, links.packet, links.overhead};
  const Network::LinkId up = network_.add_link(chip, hub, link, medium);
  link.latency = links.latency - link.latency;
  return {up, network_.add_link(hub, chip, link, medium)};
}

Cycles GpuFabric::carry(unsigned from, unsigned to, Bytes size, Cycles at) {
  if (from == to) {
    return at;
  }
  network_.advance_to(clock_->now());
  const bool near = in_one_domain(from, to);
  const Network::LinkId up = near ? ports_[from].nvlink.up : ports_[from].infiniband->up;
  const Network::LinkId down = near ? ports_[to].nvlink.down : ports_[to].infiniband->down;
  return network_.cross(down, size, network_.cross(up, size, {at, at})).tail;
}

Cycles GpuFabric::latency(unsigned from, unsigned to) const {
  if (from == to) {
    return {};
  }
  return in_one_domain(from, to) ? config_.nvlink.latency : config_.infiniband.latency;
}

std::span<const unsigned> GpuFabric::Port::multicast_ranks() const {
  const ClusterConfig& config = fabric_.config_;
  return config.switch_reduces ? fabric_.domains_[config.domain_of(rank_)] : std::span<const unsigned>{};
}

Cycles GpuFabric::Port::flush_time(unsigned other) const {
  return (other == PeerRequest::kMulticast ? fabric_.config_.nvlink.latency : fabric_.latency(rank_, other)) * 2;
}

Cycles GpuFabric::Port::serve(Cycles at, Cycles arrival, const PeerRequest& request) const {
  const bool reads = request.kind != PeerRequest::Kind::kWrite;
  const std::optional<Cycles> written =
      request.kind != PeerRequest::Kind::kRead ? std::optional(arrival) : std::nullopt;
  Cycles done = at;
  for (const LineRequest& line : request.lines) {
    l2->expect(line.line);
  }
  for (const LineRequest& line : request.lines) {
    done = std::max(done, l2->serve_peer(at, line, reads, written));
  }
  return arrival + (done - at);
}

Cycles GpuFabric::Port::request(Cycles at, const PeerRequest& request) {
  if (request.rank == PeerRequest::kMulticast) {
    return multicast(at, request);
  }
  const Port& peer = fabric_.ports_[request.rank];
  const Bytes size = bytes_in(request.lines);
  Cycles arrival;
  if (request.kind != PeerRequest::Kind::kRead) {
    arrival = fabric_.carry(rank_, peer.rank_, size, at);
  } else {
    const Bytes packet =
        (fabric_.in_one_domain(rank_, peer.rank_) ? fabric_.config_.nvlink : fabric_.config_.infiniband).packet;
    for (Bytes asked; asked < size; asked += packet) {
      arrival = std::max(arrival, fabric_.carry(rank_, peer.rank_, {}, at));
    }
  }
  const Cycles served = peer.serve(at, arrival, request);
  const bool answers = request.kind == PeerRequest::Kind::kRead || request.kind == PeerRequest::Kind::kFetchAndUpdate;
  return answers ? fabric_.carry(peer.rank_, rank_, size, served) : served + fabric_.latency(peer.rank_, rank_);
}

/// The request goes up once, and down to every GPU of the domain, the sender too.
Cycles GpuFabric::Port::multicast(Cycles at, const PeerRequest& request) {
  Network& network = fabric_.network_;
  network.advance_to(fabric_.clock_->now());
  const Bytes size = bytes_in(request.lines);
  const bool reads = request.kind == PeerRequest::Kind::kRead;
  const std::uint64_t messages = reads ? ceil_div(size.count(), fabric_.config_.nvlink.packet.count()) : 1;
  const auto send = [&](Network::LinkId link, Network::Passage ready) {
    Network::Passage passage = network.cross(link, reads ? Bytes{} : size, ready);
    for (std::uint64_t more = 1; more < messages; ++more) {
      passage.tail = std::max(passage.tail, network.cross(link, {}, ready).tail);
    }
    return passage;
  };
  const Network::Passage at_switch = send(nvlink.up, {at, at});
  Cycles answered;
  for (const unsigned rank : multicast_ranks()) {
    const Port& peer = fabric_.ports_[rank];
    const Cycles served = peer.serve(at, send(peer.nvlink.down, at_switch).tail, request);
    answered = std::max(answered, reads ? network.cross(peer.nvlink.up, size, {served, served}).tail : served);
  }
  return reads ? network.cross(nvlink.down, size, {answered, answered}).tail
               : answered + fabric_.config_.nvlink.latency;
}

}  // namespace systole
