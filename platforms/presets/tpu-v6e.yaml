name: tpu-v6e
about: Google TPU v6e; one TensorCore, 918 TFLOP/s in bf16, 32 GiB at 1638 GB/s
kind: tpu
clock: 1.75GHz  # derived: from 918 TFLOP/s
cores: 1  # published
launch: 100ns  # fitted: to small products measured by SCALE-Sim's authors
mxu:
  count: 2  # published
  rows: 256  # published
  cols: 256  # published
  dataflow: ws  # published
  buffers: 2  # published: later weights load while it works
  bf16_rate: 2  # derived: from 918 TFLOP/s
  int8_rate: 4  # derived: from 1836 TOP/s
  load_rate: 2  # assumed: as fast as it streams
  sustained: 0.92  # fitted: to large products measured by SCALE-Sim's authors
vmem:
  size: 128MiB  # published
  port_width: 4KiB  # derived: one vector register, 8 x 128 words
scalar:
  data_memory: 1MiB  # published
pcie:
  bandwidth: 32GB/s  # published
hbm:
  size: 32GiB  # published
  bandwidth: 1638GB/s  # published
  channels: 32  # assumed
  write_batch: 84  # fitted: a copy moves 1360 GB/s
ici:
  pod: 16x16  # published
  wrap: axis  # published
  bandwidth: 100GB/s  # published
  latency: 1us  # published: about this
  overhead: 28B  # derived: data gets about 90% of the raw rate
energy:
  multiply_add_pj: 0.3  # assumed: a newer process than v4
  multiply_add_8bit_pj: 0.15  # assumed: likewise
  static_w: 40  # assumed
area:
  pe_um2: 300  # assumed: a newer process
  lane_um2: 2000  # assumed: likewise
  sram_mib_mm2: 0.45  # assumed: likewise
  hbm_interface_rate: 800GB/s  # assumed: one stack of HBM3
  other_mm2: 110  # assumed
