name: tpu-v5p
about: Google TPU v5p; two TensorCores, 459 TFLOP/s in bf16, 95 GiB at 2765 GB/s
kind: tpu
clock: 1.75GHz  # published: jax-ml/scaling-book
cores: 2  # published: Google Cloud's TPU pages
mxu:
  count: 4  # published: Google Cloud's TPU pages
  rows: 128  # published: Google Cloud's TPU pages
  cols: 128  # published: Google Cloud's TPU pages
  dataflow: ws  # published: Norrie et al., IEEE Micro 2021
  buffers: 2  # published: later weights load while it works
  bf16_rate: 1  # derived: from 459 TFLOP/s
  int8_rate: 2  # derived: from 918 TOP/s
  sustained: 0.96  # assumed: as on v5e
vpu:
  registers: 64  # published: jax-ml/scaling-book
  alu_slots: 4  # published: jax-ml/scaling-book
  load_slots: 3  # published: jax-ml/scaling-book
  store_slots: 1  # published: jax-ml/scaling-book
vmem:
  size: 64MiB  # published: JAX's tpu_info.py
  port_width: 4KiB  # derived: one vector register, 8 x 128 words
  read_ports: 3  # published: jax-ml/scaling-book
  write_ports: 1  # published: jax-ml/scaling-book
dma:
  window: 1MiB  # assumed: enough for one engine to fill the HBM's latency
scalar:
  data_memory: 1MiB  # published: JAX's tpu_info.py
pcie:
  bandwidth: 16GB/s  # published: jax-ml/scaling-book
hbm:
  shared: true  # published: JAX's tpu_info.py
  size: 95GiB  # published: Google Cloud's TPU pages
  bandwidth: 2765GB/s  # published: Google Cloud's TPU pages
  channels: 64  # assumed
  write_batch: 64  # assumed: as on v5e
