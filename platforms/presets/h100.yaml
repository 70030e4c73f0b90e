name: h100
about: NVIDIA H100 SXM; 132 SMs, 989 TFLOP/s in bf16, 80 GB at 3350 GB/s
kind: gpu
clock: 1.98GHz  # published: the top clock; the tensor rating is at 1.83 GHz
sm:
  count: 132  # published
  architecture: 90  # published
  warps: 64  # published
  blocks: 32  # published
  registers: 65536  # published
  float_lanes: 128  # published
  integer_lanes: 64  # published
  double_lanes: 64  # published
  special_lanes: 16  # published
  l1_size: 256KiB  # published
  most_shared: 228KiB  # published
tensor:
  rate: 2048  # published
  double_rate: 128  # derived: from 67 TFLOP/s
  mma_share: 0.63  # published: measured by Luo et al.
latency:
  alu: 4 cycles  # published
  mma: 24 cycles  # published
  shared: 29 cycles  # published
  l1: 32 cycles  # published
  l2: 280 cycles  # published
  tma: 105 cycles  # published
  cluster: 200 cycles  # published
  block: 1700 cycles  # fitted: to attention on short sequences
power:
  tensor_slowdown: 0.45  # fitted: to library matmuls and attention
  onset: 10us  # assumed
l2:
  size: 50MiB  # published
  bandwidth: 7TB/s  # published: 5.5 to 7 have been measured
  merges_reads: true  # published: the L2 request coalescer; which reads it can join is assumed
launch:
  stream: 2.4us  # published
  graph: 1.3us  # published
  collective: 3.2us  # fitted: to NCCL's smallest messages
  bulk_setup: 7.4us  # derived: NCCL's tuning has base latencies of 14 us for LL128 and 6.6 us for LL
nvlink:
  bandwidth: 450GB/s  # published
  latency: 700ns  # fitted: to NCCL's time for a step round a ring
  overhead: 32B  # fitted: to NCCL's largest messages, in which 80% of the raw rate is data
  domain: 8  # published
  switch_reduces: true  # published
infiniband:
  bandwidth: 50GB/s  # published
  latency: 3us  # assumed
pcie:
  bandwidth: 63GB/s  # published
hbm:
  size: 80GiB  # published
  bandwidth: 3350GB/s  # published
  channels: 160  # published: five stacks of 32 pseudo-channels
  banks: 16  # assumed: with the stack's ranks
  row_size: 1KiB  # published
  latency: 160ns  # fitted: to 689 cycles for a load that misses L2
  t_rfc: 130ns  # fitted: to 3169 GB/s, the best rate of reading
energy:
  multiply_add_pj: 1.48  # fitted: large products draw 700 W, the power limit
area:
  pe_um2: 300  # assumed: a newer process
  lane_um2: 2000  # assumed: likewise
  sram_mib_mm2: 0.45  # assumed: likewise
  hbm_interface_rate: 670GB/s  # assumed: one of five stacks
  other_mm2: 200  # assumed
