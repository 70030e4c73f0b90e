name: dram-hbm2
about: One stack of HBM2, 8 GiB at 256 GB/s, for memory traces
kind: dram
clock: 1GHz  # published: DRAMsim3's HBM2 configuration, as are the other published values
hbm:
  size: 8GiB  # published
  bandwidth: 256GB/s  # published
  hashing: false  # published
  channels: 8  # published
  ranks: 1  # published
  bank_groups: 4  # published
  banks: 4  # published
  row_size: 2KiB  # published
  burst: 64B  # published
  queue_depth: 64  # derived: 32 reads and 32 writes
  write_batch: 32  # derived: the write queue
  latency: 1ns  # derived: an unloaded row hit takes 17 ns
  turnaround: 24ns  # derived: tWTR + CL + two clocks
  t_cl: 14ns  # published
  t_rcd: 14ns  # published
  t_rp: 14ns  # published
  t_ras: 34ns  # published
  t_wr: 20ns  # derived: CWL + tWR
  t_rrd_s: 4ns  # published
  t_rrd_l: 6ns  # published
  t_faw: 30ns  # published
  t_rfc: 260ns  # published
  t_refi: 3900ns  # published
