// An all-to-all or a permute. The blocks are dealt out among the exchanges, each of which sends straight to one peer
// and receives from one. All take the same number of rounds, in chunks that follow their sizes.
#include "collective/channels.cuh"

using namespace systole::gpu;
using namespace systole::gpu::collective;

namespace {

SYSTOLE_DEVICE int bytes_from(const Leg& leg, size_t start) {
  return static_cast<int>(min(leg.size - min(leg.size, start), leg.chunk));
}

}  // namespace

extern "C" __global__ __launch_bounds__(kThreads, 1) void direct(const char* in, char* out, const Exchange* exchanges,
                                                                 unsigned blocks_each, unsigned all_rounds,
                                                                 unsigned slot_bytes, char* slots, unsigned* flags) {
  const Exchange exchange = exchanges[blockIdx.x / blocks_each];
  const bool sends = exchange.out.rank != kNobody;
  const bool receives = exchange.in.rank != kNobody;
  const unsigned rounds = sampled_bound<0>(static_cast<int>(all_rounds));
  const unsigned channels = blocks_each * kWarps;
  BulkChannel protocol(
      {slots, flags, static_cast<unsigned>(exchange.out.rank), static_cast<unsigned>(exchange.in.rank)}, slot_bytes,
      rounds, receives);
#pragma unroll 1
  for (unsigned step = 0; step < 2 * rounds; ++step) {
    const bool outward = step % 2 == 0;
    const size_t chunk = size_t{step / 2} * channels + channel() % channels;
    Passage passage;
    if (outward) {
      lap<0>();
      const size_t start = chunk * exchange.out.chunk;
      passage = {.in = in + exchange.out.offset + start, .bytes = bytes_from(exchange.out, start)};
    } else {
      const size_t start = chunk * exchange.in.chunk;
      passage = {.out = out + exchange.in.offset + start, .bytes = bytes_from(exchange.in, start)};
    }
    protocol.step(passage, !outward && receives, outward && sends, Addition<unsigned>(0, Operation::kSum));
  }
  lap<0>();
}
