kernel: merge.cu
grid: [16]
block: [128]
buffers:
  a: {dtype: i32, shape: [&a_size 10000]}
  b: {dtype: i32, shape: [&b_size 6000]}
  y: {dtype: i32, shape: [&n 16000]}  # As many as a and b together.
args: [a, {i32: *a_size}, b, {i32: *b_size}, y]
