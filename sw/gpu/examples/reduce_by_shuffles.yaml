kernel: reduce.cu
entry: reduce_by_shuffles
grid: [64]
block: [256]
buffers:
  x: {dtype: f16, shape: [&n 1000000]}
  total: {dtype: f32, shape: [1]}
args: [x, total, {u32: *n}]
