name: tpu-v4
about: Google TPU v4; two TensorCores, 275 TFLOP/s in bf16, 32 GiB at 1200 GB/s
kind: tpu
clock: 1.05GHz  # published
cores: 2  # published
launch: 300ns  # assumed: as on v5e
chunk: 64KiB  # assumed: a longer one would delay the end of a DMA by its own time
mxu:
  count: 4  # published
  rows: 128  # published
  cols: 128  # published
  dataflow: ws  # published
  buffers: 2  # published: later weights load while it works
  bf16_rate: 1  # derived: from 275 TFLOP/s
  int8_rate: 1  # derived: from 275 TOP/s
  sustained: 0.96  # assumed: as on v5e
vpu:
  alu_slots: 2  # published
vmem:
  size: 16MiB  # published
  port_width: 4KiB  # derived: one vector register, 8 x 128 words
  read_ports: 3  # assumed: as on v5p
  write_ports: 1  # assumed: as on v5p
dma:
  startup: 480ns  # fitted: one DMA from HBM takes 0.65 us plus its bytes' time
  bandwidth: 1023GB/s  # fitted: the measured rate of one DMA from HBM
scalar:
  data_memory: 1MiB  # published
cmem:
  size: 128MiB  # published
pcie:
  bandwidth: 16GB/s  # published
hbm:
  shared: true  # published
  size: 32GiB  # published
  bandwidth: 1200GB/s  # published
  channels: 32  # assumed: four stacks of HBM2
ici:
  pod: 16x16x16  # published
  wrap: cubes  # published
  bandwidth: 50GB/s  # published
  latency: 1us  # published: about this
  overhead: 28B  # derived: data gets about 90% of the raw rate
energy:
  multiply_add_pj: 0.42  # fitted: large products draw 170 W, the measured mean power
  static_w: 40  # assumed
area:
  hbm_interface_rate: 300GB/s  # assumed: one of four stacks
  other_mm2: 120  # assumed
