#pragma once

#include <span>
#include <systole/common/buffer_pool.hpp>
#include <systole/common/semaphore_interface.hpp>
#include <systole/common/sockets.hpp>
#include <systole/hal/remote_registers.hpp>
#include <systole/network/fabric.hpp>
#include <vector>

namespace systole {

/// Where remote DMAs enter a core. All that lies behind its socket must be wired from Systole's modules.
class RemotePort : public sc_core::sc_module {
 public:
  InitiatorSocket memory;
  SemaphorePort semaphores;

  RemotePort(const sc_core::sc_module_name& name, SharedClock clock);

  /// Starts to write a chunk, as MemoryPort::write does, and says when that ends; nothing if no memory takes it.
  std::optional<Cycles> write(const StridedRange& range, std::span<std::byte> data, RealBytes& real);

 private:
  SharedClock clock_;
  tlm::tlm_generic_payload payload_;
  ChunkExtension* chunk_;  ///< Owned by the payload.
};

/// The cores that can reach one another, and the fabric between them.
struct RemoteCores {
  RemoteCores(Network network, SharedClock clock, std::vector<Network::Node> its_nodes, unsigned its_cores, bool values)
      : fabric(std::move(network), std::move(clock)),
        nodes(std::move(its_nodes)),
        cores(its_cores),
        ports(nodes.size() * cores),
        staging(values) {}

  RemotePort*& port_of(hal::Peer peer) { return ports[std::size_t{peer.rank} * cores + peer.core]; }

  Fabric fabric;
  std::vector<Network::Node> nodes;  ///< By rank.
  unsigned cores;                    ///< Of each rank.
  std::vector<RemotePort*> ports;    ///< Each core enters its own before the simulation starts.
  BufferPool staging;
};

}  // namespace systole
