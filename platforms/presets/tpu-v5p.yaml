name: tpu-v5p
about: Google TPU v5p; two TensorCores, 459 TFLOP/s in bf16, 95 GiB at 2765 GB/s
kind: tpu
clock: 1.75GHz  # published
cores: 2  # published
chunk: 1MiB  # assumed: its HBM takes about as long over this as v5e's over 256 KiB
mxu:
  count: 4  # published
  rows: 128  # published
  cols: 128  # published
  dataflow: ws  # published
  buffers: 2  # published: later weights load while it works
  bf16_rate: 1  # derived: from 459 TFLOP/s
  int8_rate: 2  # derived: from 918 TOP/s
  sustained: 0.96  # assumed: as on v5e
vpu:
  registers: 64  # published
  alu_slots: 4  # published
  load_slots: 3  # published
  store_slots: 1  # published
vmem:
  size: 64MiB  # published
  port_width: 4KiB  # derived: one vector register, 8 x 128 words
  read_ports: 3  # published
  write_ports: 1  # published
dma:
  window: 1MiB  # assumed: enough for one engine to fill the HBM's latency
scalar:
  data_memory: 1MiB  # published
pcie:
  bandwidth: 16GB/s  # published
hbm:
  shared: true  # published
  size: 95GiB  # published
  bandwidth: 2765GB/s  # published
  channels: 64  # assumed
  write_batch: 64  # assumed: as on v5e
ici:
  pod: 16x20x28  # published
  wrap: cubes  # published
  bandwidth: 100GB/s  # published
  latency: 1us  # published: about this
  overhead: 28B  # derived: data gets about 90% of the raw rate
  buffer: 4MiB  # assumed: as many microseconds of data as on v5e
  chunk: 1MiB  # assumed: coarse, for the sake of large slices
energy:
  multiply_add_pj: 0.3  # assumed: a newer process than v4
  multiply_add_8bit_pj: 0.15  # assumed: likewise
  static_w: 60  # assumed
area:
  pe_um2: 300  # assumed: a newer process
  lane_um2: 2000  # assumed: likewise
  sram_mib_mm2: 0.45  # assumed: likewise
  other_mm2: 140  # assumed
