name: edge-npu
about: An illustration of a phone's NPU, not a product; one 32x32 array, 4 TOP/s in int8, LPDDR at 51.2 GB/s
kind: tpu
clock: 1GHz  # assumed
cores: 1  # assumed
mxu:
  count: 1  # assumed
  rows: 32  # assumed: phones' arrays are near this size
  cols: 32  # assumed: likewise
  dataflow: ws  # assumed
  buffers: 2  # assumed
  int8_rate: 2  # assumed
vpu:
  sublanes: 4  # assumed
  lanes: 32  # assumed: as wide as the array
  registers: 32  # assumed
  alu_slots: 2  # assumed
  load_slots: 2  # assumed
  cross_lane_slots: 1  # assumed
  cross_lane_latency: 12 cycles  # assumed
vmem:
  size: 2MiB  # assumed
  port_width: 512B  # assumed: one vector register, 4 x 32 words
dma:
  startup: 200ns  # assumed
  window: 32KiB  # assumed
scalar:
  data_memory: 64KiB  # assumed
hbm:
  size: 8GiB  # assumed
  bandwidth: 51.2GB/s  # assumed: 64 bits of LPDDR5-6400
  channels: 4  # assumed
  burst: 32B  # assumed: as in LPDDR5
energy:
  vmem_byte_pj: 1.25  # assumed: a small SRAM
  dma_byte_pj: 2  # assumed: short wires
  hbm_byte_pj: 40  # assumed: LPDDR5
  static_w_per_mm2: 0.01  # assumed: a low-leakage process
area:
  core_mm2: 0.3  # assumed
  hbm_interface_mm2: 3  # assumed
  hbm_interface_rate: 51.2GB/s  # assumed: 64 bits of LPDDR5
