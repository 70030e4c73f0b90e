name: a100
about: NVIDIA A100 SXM; 108 SMs, 312 TFLOP/s in bf16, 80 GB at 2039 GB/s
kind: gpu
clock: 1.41GHz  # published: the top clock
sm:
  count: 108  # published
  architecture: 80  # published
  warps: 64  # published
  blocks: 32  # published
  registers: 65536  # published
  float_lanes: 64  # published
  integer_lanes: 64  # published
  double_lanes: 32  # published
  special_lanes: 16  # published
  l1_size: 192KiB  # published
  most_shared: 164KiB  # published
tensor:
  rate: 1024  # published
  double_rate: 64  # derived: from 19.5 TFLOP/s
latency:
  alu: 4 cycles  # published
  mma: 24 cycles  # published
  shared: 29 cycles  # published
  l1: 33 cycles  # published
  l2: 206 cycles  # published
  block: 800 cycles  # assumed
power:
  tensor_slowdown: 0.18  # fitted: to library matmuls
  onset: 10us  # assumed
l2:
  size: 40MiB  # published
  bandwidth: 5.4TB/s  # published
launch:
  stream: 2.6us  # published
  graph: 1.3us  # published
  collective: 7us  # fitted: to NCCL's small messages
  bulk_setup: 7.4us  # derived: NCCL's tuning has base latencies of 14 us for LL128 and 6.6 us for LL
nvlink:
  bandwidth: 300GB/s  # published
  latency: 800ns  # fitted: to NCCL's time for a step round a ring
  overhead: 36B  # fitted: to NCCL's largest messages
  domain: 8  # published
  switch_reduces: false  # published
infiniband:
  bandwidth: 25GB/s  # published
  latency: 3us  # assumed
pcie:
  bandwidth: 31GB/s  # published
hbm:
  size: 80GiB  # published
  bandwidth: 2039GB/s  # published
  channels: 80  # published: five stacks of 16 pseudo-channels
  banks: 16  # assumed: with the stack's ranks
  row_size: 1KiB  # published
  latency: 145ns  # fitted: to 552 cycles for a load that misses L2
  t_rfc: 640ns  # fitted: to decode attention, which puts reads 5% under the best rate seen
energy:
  multiply_add_pj: 2.1  # fitted: large products draw 400 W, the power limit
area:
  other_mm2: 200  # assumed
