// Collectives round a ring. A chunk gathers every member's share in one lap, ending at its owner, and is handed to all
// in a second. A reduce-scatter is the first lap, an all-gather the second, and an all-reduce both.
#include "collective/channels.cuh"

using namespace systole::gpu;
using namespace systole::gpu::collective;

namespace {

template <class Protocol, class Reduce>
SYSTOLE_DEVICE void ring(const char* in, char* out, const Pieces& pieces, const Channel::Ends& ends,
                         const Reduce& reduce) {
  const unsigned at_owner = pieces.members - 1;
  const unsigned first = pieces.reduces != 0 ? 0 : at_owner;
  const unsigned last = pieces.gathers != 0 ? 2 * at_owner : at_owner;
  const unsigned rounds = sampled_bound<0>(static_cast<int>(pieces.rounds));
  Protocol protocol(ends, pieces.chunk, rounds * (last - first));
#pragma unroll 1
  for (unsigned round = 0; round < rounds; ++round) {
    lap<0>();
    const Chunks chunks(pieces, round);
    unsigned owner = pieces.reduces != 0 ? (pieces.position + at_owner) % pieces.members : pieces.position;
#pragma unroll 1
    for (unsigned hop = first; hop <= last; ++hop, owner = owner == 0 ? at_owner : owner - 1) {
      Passage passage{.bytes = chunks.bytes(owner)};
      if (hop <= at_owner) {
        passage.in = in + (pieces.reduces != 0 ? chunks.in_whole(owner) : chunks.in_part());
      }
      if (hop >= at_owner) {
        passage.out = out + (pieces.gathers != 0 ? chunks.in_whole(owner) : chunks.in_part());
      }
      protocol.step(passage, hop != first, hop != last, reduce);
    }
  }
  lap<0>();
}

}  // namespace

#define RING_KERNEL(name, Protocol, Reduce)                                                               \
  extern "C" __global__ __launch_bounds__(kThreads, 2) void name(                                         \
      const char* in, char* out, Pieces pieces, Channel::Ends ends, unsigned type, Operation operation) { \
    ring<Protocol>(in, out, pieces, ends, Reduce(type, operation));                                       \
  }
#define RING_KERNELS(name, Reduce) \
  RING_KERNEL(ring_##name, BulkChannel, Reduce) RING_KERNEL(low_latency_##name, LowLatencyChannel, Reduce)
RING_KERNELS(f32, Addition<float>)
RING_KERNELS(bf16, Addition<bf16>)
RING_KERNELS(f16, Addition<f16>)
RING_KERNELS(u32, Addition<unsigned>)
RING_KERNELS(any, AnyReduction)
