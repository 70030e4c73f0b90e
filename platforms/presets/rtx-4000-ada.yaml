name: rtx-4000-ada
about: NVIDIA RTX 4000 Ada; 48 SMs, 107 TFLOP/s in bf16, 20 GB of GDDR6 at 360 GB/s
kind: gpu
clock: 2.175GHz  # published: the top clock
sm:
  count: 48  # published
  architecture: 89  # published
  warps: 48  # published
  blocks: 24  # published
  registers: 65536  # published
  float_lanes: 128  # published
  integer_lanes: 64  # published
  half_lanes: 64  # assumed
  double_lanes: 2  # published
  special_lanes: 16  # published
  l1_size: 128KiB  # published
  most_shared: 100KiB  # published
tensor:
  rate: 512  # derived: from 107 TFLOP/s
  double_rate: 2  # assumed: as its f64 lanes
latency:
  alu: 4 cycles  # published
  double: 64 cycles  # assumed
  mma: 24 cycles  # published
  shared: 30 cycles  # published: on other Ada parts
  l1: 34 cycles  # published: likewise
  l2: 274 cycles  # published: likewise
power:
  tensor_slowdown: 0.4  # fitted: to 71 TFLOP/s, a library's matmul
  onset: 10us  # assumed
l2:
  size: 40MiB  # assumed: sources give 40 to 48
  bandwidth: 2.5TB/s  # published
  slices: 40  # assumed
launch:
  stream: 1.6us  # published
  graph: 0.9us  # published
  programmatic: 0.9us  # assumed
nvlink:
  bandwidth: 0GB/s  # published: it has none
  switch_reduces: false  # published
infiniband:
  bandwidth: 0GB/s  # published: it has none
pcie:
  bandwidth: 31GB/s  # published
hbm:
  size: 20GiB  # published
  bandwidth: 360GB/s  # published
  channels: 10  # derived: a bus of 160 bits
  burst: 32B  # published
  t_rrd_l: 2ns  # assumed
  t_faw: 8ns  # assumed
  latency: 110ns  # fitted: to 625 cycles for a load that misses L2
  t_rfc: 120ns  # assumed
energy:
  multiply_add_pj: 2.35  # fitted: large products draw 130 W, the power limit
  hbm_byte_pj: 60  # assumed: GDDR6
  static_w_per_mm2: 0.05  # assumed
area:
  pe_um2: 300  # assumed: a newer process
  lane_um2: 2000  # assumed: likewise
  sram_mib_mm2: 0.45  # assumed: likewise
  hbm_interface_mm2: 5  # assumed
  hbm_interface_rate: 72GB/s  # assumed: 32 bits of GDDR6
  other_mm2: 60  # assumed
