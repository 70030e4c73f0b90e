kernel: reduce.cu
entry: reduce_on_tensor_cores
grid: [64]
block: [256]
buffers:
  x: {dtype: f16, shape: [&n 1000000]}
  total: {dtype: f32, shape: [1]}
args: [x, total, {u32: *n}]
