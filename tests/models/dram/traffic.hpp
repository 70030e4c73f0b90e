#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <systole/dram/dram_timing.hpp>
#include <vector>

namespace systole::dram_traffic {

inline double gb_per_s(Bytes bytes, Picoseconds time) { return bytes.real() * 1000 / time.real(); }

/// A DMA engine's chunks: each is the one before it, moved on by `step` bytes.
struct Stream {
  Direction direction;
  StridedRange chunk;
  std::uint64_t step;
};

using Method = Picoseconds (DramTiming::*)(Picoseconds, Direction, const StridedRange&);

/// When the streams have ended, taking turns chunk by chunk with at most `in_flight` chunks each under way.
inline Picoseconds run(DramTiming& dram, std::span<const Stream> streams, std::uint64_t chunks,
                       Method method = &DramTiming::access, std::uint64_t in_flight = 4) {
  std::vector<Picoseconds> ends(streams.size() * in_flight);
  Picoseconds now;
  for (std::uint64_t i = 0; i < chunks * streams.size(); ++i) {
    const Stream& stream = streams[i % streams.size()];
    StridedRange range = stream.chunk;
    range.base += i / streams.size() * stream.step;
    Picoseconds& end = ends[i % ends.size()];
    now = std::max(now, end);
    end = (dram.*method)(now, stream.direction, range);
  }
  return dram.drain(std::ranges::max(ends));
}

inline double rate(const DramConfig& config, const std::vector<Stream>& streams, std::uint64_t chunks,
                   Method method = &DramTiming::access) {
  DramTiming dram(config);
  const Picoseconds end = run(dram, streams, chunks, method);
  return gb_per_s(dram.counters().read_bytes + dram.counters().write_bytes, end);
}

inline Stream contiguous(Direction direction, Address base, Bytes chunk = 256_KiB) {
  return {direction, StridedRange::contiguous(base, chunk), chunk.count()};
}

/// Down one column of tiles, in chunks of about 256 KiB.
inline Stream tiles(Direction direction, Address base, Bytes width, std::uint64_t stride) {
  const std::uint64_t rows = (256_KiB).count() / width.count();
  return {direction, StridedRange::rows(base, width, rows, stride), rows * stride};
}

inline std::vector<Stream> copy(Bytes chunk = 256_KiB) {
  return {contiguous(Direction::kRead, 0, chunk), contiguous(Direction::kWrite, (4_GiB).count(), chunk)};
}

/// The two memories that DRAMsim3 was run with. Each turnaround is tWTR + CL + two clocks.
inline DramConfig reference_hbm2() {
  return {.size = 8_GiB,
          .bandwidth = 256_GBps,
          .channels = 8,
          .hashing = false,
          .queue_depth = 64,
          .write_batch = 32,
          .latency = 1_ns,
          .turnaround = 24_ns,
          .t_rrd_s = 4_ns,
          .t_rrd_l = 6_ns,
          .t_faw = 30_ns};
}

inline DramConfig reference_ddr3() {
  constexpr Picoseconds kClock = 1250_ps;
  return {.size = 16_GiB,
          .bandwidth = Bandwidth{12'800'000'000},
          .channels = 1,
          .ranks = 2,
          .bank_groups = 1,
          .banks = 8,
          .row_size = 16_KiB,
          .hashing = false,
          .queue_depth = 64,
          .write_batch = 32,
          .latency = kClock,
          .turnaround = kClock * 19,
          .t_cl = kClock * 11,
          .t_rcd = kClock * 11,
          .t_rp = kClock * 11,
          .t_ras = kClock * 28,
          .t_wr = kClock * (8 + 12),
          .t_rrd_s = kClock * 6,
          .t_rrd_l = kClock * 6,
          .t_faw = kClock * 32,
          .t_rfc = kClock * 280,
          .t_refi = kClock * 7800};
}

/// Requests of 64 bytes, all ready at time zero and offered in order as fast as the queues take them.
struct Trace {
  std::uint64_t stride;  ///< Zero for random addresses.
  unsigned writes;       ///< Of every three requests, the last so many.
  std::uint64_t requests;
};

inline double rate(const DramConfig& config, const Trace& trace) {
  DramTiming dram(config);
  const std::uint64_t size = config.size.count();
  std::uint64_t random = 1;
  Picoseconds now;
  Picoseconds end;
  for (std::uint64_t i = 0; i < trace.requests; ++i) {
    random = random * 6364136223846793005U + 1442695040888963407U;
    const Address address =
        trace.stride > 0 ? i * trace.stride % size : 64 * static_cast<Address>(Uint128{random} * (size / 64) >> 64U);
    const Direction direction = i % 3 + trace.writes >= 3 ? Direction::kWrite : Direction::kRead;
    now = dram.ready_for(now, address);
    end = std::max(end, dram.access(now, direction, StridedRange::contiguous(address, 64_B)));
  }
  return gb_per_s(64_B * trace.requests, dram.drain(end));
}

}  // namespace systole::dram_traffic
