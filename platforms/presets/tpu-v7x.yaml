name: tpu-v7x
about: Google TPU v7x; two TensorCores, 2307 TFLOP/s in bf16, 4614 in fp8, 192 GiB at 7380 GB/s
kind: tpu
clock: 2.2GHz  # derived: from 2307 TFLOP/s
cores: 2  # published
launch: 1.3us  # fitted: to short copies measured by AI-Hypercomputer/tpu-recipes
mxu:
  count: 2  # published
  rows: 256  # published
  cols: 256  # published
  dataflow: ws  # published
  buffers: 2  # published: later weights load while it works
  bf16_rate: 2  # derived: from 2307 TFLOP/s
  int8_rate: 0  # assumed: its only published 8-bit rate is for fp8
  fp8_rate: 4  # derived: from 4614 TFLOP/s
  load_rate: 2  # assumed: as fast as it streams
  sustained: 0.83  # fitted: to large products measured by AI-Hypercomputer/tpu-recipes
vpu:
  alu_slots: 4  # published
vmem:
  size: 64MiB  # published
  port_width: 4KiB  # derived: one vector register, 8 x 128 words
dma:
  window: 1MiB  # assumed: enough for one engine to fill the HBM's latency
scalar:
  data_memory: 1MiB  # published
pcie:
  bandwidth: 32GB/s  # assumed: as on v6e
hbm:
  shared: false  # published
  size: 192GiB  # published
  bandwidth: 7380GB/s  # published
  channels: 128  # assumed: eight stacks of HBM3E
  queue_depth: 256  # assumed: room for a batch of writes
  write_batch: 160  # fitted: one core's copy moves 3200 GB/s
ici:
  pod: 16x24x24  # derived: from 9216 chips; the shape is assumed
  wrap: cubes  # assumed: as on v5p
  bandwidth: 100GB/s  # published
  latency: 1us  # assumed: as on v5e
  overhead: 28B  # derived: data gets about 90% of the raw rate
energy:
  multiply_add_pj: 0.3  # assumed: a newer process than v4
  multiply_add_8bit_pj: 0.15  # assumed: likewise
  static_w: 100  # assumed
area:
  pe_um2: 300  # assumed: a newer process
  lane_um2: 2000  # assumed: likewise
  sram_mib_mm2: 0.45  # assumed: likewise
  hbm_interface_rate: 920GB/s  # assumed: one of eight stacks
  other_mm2: 340  # assumed
