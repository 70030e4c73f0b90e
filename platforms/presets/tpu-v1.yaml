name: tpu-v1
about: Google TPU v1; int8 only, 92 TOP/s, no VPU, weights in 8 GiB of DDR3 at 34 GB/s
kind: tpu
clock: 700MHz  # published
cores: 1  # published
mxu:
  count: 1  # published
  rows: 256  # published
  cols: 256  # published
  dataflow: ws  # published
  buffers: 2  # published
  int8_rate: 1  # derived: from 92 TOP/s
  floats: false  # published
  load_rate: 1  # derived: a weight tile takes 256 cycles to load
  accumulator_rows: 2048  # derived: 4 MiB of 32-bit sums under 256 columns, in two banks
vpu:
  count: 0  # published
vmem:
  size: 24MiB  # published: the unified buffer; its other 4 MiB are the accumulators
  activations: true  # published
scalar:
  data_memory: 16KiB  # assumed: the host sent v1 its instructions; a scalar core stands in for it
pcie:
  bandwidth: 16GB/s  # published
hbm:
  size: 8GiB  # published
  bandwidth: 34GB/s  # published
  channels: 2  # assumed: two of DDR3-2133
  bank_groups: 1  # assumed: DDR3 has none
  banks: 8  # assumed: as in DDR3
  row_size: 8KiB  # assumed: as in DDR3
  t_rrd_s: 6ns  # assumed: as in DDR3
  t_rrd_l: 6ns  # assumed: as in DDR3
  t_faw: 27ns  # assumed: as in DDR3
  t_refi: 7.8us  # assumed: as in DDR3
energy:
  multiply_add_8bit_pj: 0.35  # fitted: large products draw 40 W, the measured busy power
  hbm_byte_pj: 160  # assumed: DDR3, at 640 pJ for 32 bits
area:
  pe_um2: 1200  # assumed: i8 only, in an older process
  sram_mib_mm2: 4  # assumed: an older process
  hbm_interface_rate: 17GB/s  # assumed: one channel of DDR3
  hbm_interface_mm2: 10  # assumed
  other_mm2: 60  # assumed
