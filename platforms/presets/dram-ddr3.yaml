name: dram-ddr3
about: One channel of DDR3-1600, 16 GiB at 12.8 GB/s, for memory traces
kind: dram
clock: 800MHz  # published: DRAMsim3's DDR3-1600 configuration, as are the other published values
hbm:
  size: 16GiB  # published
  bandwidth: 12.8GB/s  # published
  hashing: false  # published
  channels: 1  # published
  ranks: 2  # published
  bank_groups: 1  # published
  banks: 8  # published
  row_size: 16KiB  # published
  burst: 64B  # published
  queue_depth: 64  # derived: 32 reads and 32 writes
  write_batch: 32  # derived: the write queue
  latency: 1.25ns  # derived: an unloaded row hit takes 20 ns
  turnaround: 23.75ns  # derived: tWTR + CL + two clocks
  t_cl: 13.75ns  # published
  t_rcd: 13.75ns  # published
  t_rp: 13.75ns  # published
  t_ras: 35ns  # published
  t_wr: 25ns  # derived: CWL + tWR
  t_rrd_s: 7.5ns  # published
  t_rrd_l: 7.5ns  # published
  t_faw: 40ns  # published
  t_rfc: 350ns  # published
  t_refi: 9750ns  # published
energy:
  hbm_byte_pj: 160  # assumed: 640 pJ for 32 bits
  hbm_activate_pj: 20000  # assumed: a row of 16 KiB
area:
  hbm_interface_mm2: 10  # assumed
  hbm_interface_rate: 12.8GB/s  # assumed: one channel
