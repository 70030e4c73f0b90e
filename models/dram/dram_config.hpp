#pragma once

#include <systole/common/units.hpp>

namespace systole {

/// An HBM, DDR or GDDR memory with its controller. The defaults are two stacks of HBM2 at 3.2 Gb/s a pin.
struct DramConfig {
  Bytes size = 16_GiB;
  Bandwidth bandwidth = 819_GBps;  ///< The peak of all channels together. It sets the time of a burst and nothing else.
  unsigned channels = 16;
  unsigned ranks = 1;        ///< Per channel. This and the next four are powers of two.
  unsigned bank_groups = 4;  ///< Per rank.
  unsigned banks = 4;        ///< Per group.
  Bytes row_size = 2_KiB;    ///< Also the step at which addresses move to the next channel.
  Bytes burst = 64_B;        ///< The least that a channel moves.
  bool hashing = true;       ///< Whether high address bits help to choose the channel and the bank.

  unsigned queue_depth = 128;  ///< Bursts that may wait at one channel: how far writes are posted ahead.
  unsigned write_batch = 64;   ///< Bursts that a channel writes before it turns back to reading.

  Picoseconds latency = 100_ns;    ///< Controller and interconnect, there and back; added to each read.
  Picoseconds turnaround = 24_ns;  ///< Idle bus from reading to writing and back: about tWTR + CL + two clocks.
  Picoseconds t_cl = 14_ns;        ///< Read to its data.
  Picoseconds t_rcd = 14_ns;       ///< Activate to read or write.
  Picoseconds t_rp = 14_ns;        ///< Precharge to activate.
  Picoseconds t_ras = 34_ns;       ///< Activate to precharge.
  Picoseconds t_wr = 20_ns;        ///< Write to precharge, less the burst: a data sheet's CWL + tWR.
  Picoseconds t_rrd_s = 2_ns;      ///< Between activates in a rank.
  Picoseconds t_rrd_l = 4_ns;      ///< Between activates in a bank group.
  Picoseconds t_faw = 12_ns;       ///< A rank takes four activates in this time.
  Picoseconds t_rfc = 260_ns;      ///< One refresh; zero for a memory that needs none.
  Picoseconds t_refi = 3900_ns;    ///< From one refresh to the next.
};

/// Throws InputError, with a message that starts with the name of the member at fault.
void validate(const DramConfig& config);

}  // namespace systole
