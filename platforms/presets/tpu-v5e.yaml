name: tpu-v5e
about: Google TPU v5e; one TensorCore, 197 TFLOP/s in bf16, 16 GiB at 819 GB/s
kind: tpu
clock: 1.5GHz  # published
cores: 1  # published
launch: 300ns  # fitted: so that the shortest kernel, one DMA, takes about 1 us
mxu:
  count: 4  # published
  rows: 128  # published
  cols: 128  # published
  dataflow: ws  # published
  buffers: 2  # published: later weights load while it works
  bf16_rate: 1  # derived: from 197 TFLOP/s
  int8_rate: 2  # derived: from 394 TOP/s
  sustained: 0.96  # fitted: to large products measured by yonseicasl/NPUsim
vpu:
  alu_slots: 4  # published
vmem:
  size: 128MiB  # published
  port_width: 4KiB  # derived: one vector register, 8 x 128 words
  read_ports: 3  # assumed: as on v5p
  write_ports: 1  # assumed: as on v5p
dma:
  startup: 500ns  # assumed: about as on v4
scalar:
  data_memory: 1MiB  # published
pcie:
  bandwidth: 16GB/s  # published
hbm:
  size: 16GiB  # published
  bandwidth: 819GB/s  # published
ici:
  pod: 16x16  # published
  wrap: axis  # published
  bandwidth: 50GB/s  # published
  latency: 1us  # published: about this
  overhead: 28B  # derived: data gets about 90% of the raw rate
energy:
  multiply_add_pj: 0.3  # assumed: a newer process than v4
  multiply_add_8bit_pj: 0.15  # assumed: likewise
  static_w: 20  # assumed
area:
  pe_um2: 300  # assumed: a newer process
  lane_um2: 2000  # assumed: likewise
  sram_mib_mm2: 0.45  # assumed: likewise
  other_mm2: 60  # assumed
