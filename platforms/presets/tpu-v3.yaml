name: tpu-v3
about: Google TPU v3; two TensorCores, 123 TFLOP/s in bf16, 32 GiB at 900 GB/s
kind: tpu
clock: 940MHz  # published
cores: 2  # published
mxu:
  count: 2  # published
  rows: 128  # published
  cols: 128  # published
  dataflow: ws  # published
  buffers: 2  # published: later weights load while it works
  bf16_rate: 1  # derived: from 123 TFLOP/s
  int8_rate: 0  # published: it has no int8 mode
  sustained: 0.96  # assumed: as on v5e
vpu:
  registers: 32  # published
  alu_slots: 2  # published
  load_slots: 1  # derived: two of v2's vector slots are for loads and stores
  store_slots: 1  # derived: likewise
  cross_lane_slots: 1  # assumed
vmem:
  size: 16MiB  # published
  port_width: 4KiB  # derived: one vector register, 8 x 128 words
scalar:
  data_memory: 16KiB  # published
pcie:
  bandwidth: 16GB/s  # published
hbm:
  shared: false  # published
  size: 32GiB  # published
  bandwidth: 900GB/s  # published
  channels: 32  # assumed: four stacks
ici:
  pod: 32x32  # published
  wrap: axis  # assumed: as on v5e
  bandwidth: 70GB/s  # published
  latency: 1us  # assumed: as on v5e
  overhead: 28B  # derived: data gets about 90% of the raw rate
energy:
  multiply_add_pj: 1.85  # fitted: large products draw 220 W, the measured mean power
  vmem_byte_pj: 6  # assumed: an older process
  static_w: 40  # assumed
area:
  pe_um2: 1500  # assumed: an older process
  lane_um2: 9000  # assumed: likewise
  sram_mib_mm2: 1.8  # assumed: likewise
  hbm_interface_rate: 225GB/s  # assumed: one of four stacks
  other_mm2: 172  # assumed
