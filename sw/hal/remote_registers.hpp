#pragma once

#include <systole/hal/dma_registers.hpp>
#include <systole/hal/torus.hpp>

namespace systole::hal {

/// A TensorCore of the slice. It may be on this chip.
struct Peer {
  uint32_t rank = 0;
  uint32_t core = 0;
};

inline constexpr uint32_t kMostArrivals = 2;

/// Pushes bytes to a peer, and then signals its semaphores. The command's own `signal` fires as soon as the last byte
/// has left the chip, when the source may be used again; that says nothing of their arrival.
///
/// A queue's commands to one peer take effect in order: an arrival is signalled only after the bytes and the arrivals
/// of all earlier ones. Nothing orders different queues, or different peers.
struct RemoteCommand {
  /// The source is as this core sees it and the destination as the peer does: HBM, CMEM or the core's VMEM. With a
  /// width of 0 it only signals, and then passes any data that waits for the links.
  DmaCommand copy{};
  Peer to{};
  SemaphoreCount arrival[kMostArrivals]{};  ///< Added to the peer's semaphores once all bytes are written.
};

namespace remote {

/// A core has a send queue for each of its chip's ports, with the port's number, and this one more, so that credits
/// need not wait behind data. Any queue reaches any peer, by the shortest routes.
inline constexpr unsigned kSignalQueue = kPorts;

inline constexpr Register kFields[] = {
    dma::kFields[0],
    dma::kFields[1],
    dma::kFields[2],
    dma::kFields[3],
    dma::kFields[4],
    dma::kFields[5],
    queue::field("peer", offsetof(RemoteCommand, to), "The core [63:32] and the rank [31:0] to send to."),
    queue::field("arrival", offsetof(RemoteCommand, arrival),
                 "Once all is written, [63:16] is added to the peer's semaphore [15:0].", kMostArrivals),
};

}  // namespace remote
}  // namespace systole::hal
