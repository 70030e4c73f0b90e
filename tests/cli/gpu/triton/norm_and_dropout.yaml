kernel: norm_and_dropout.ptx
grid: [7]
block: [128]
shared_bytes: 16
buffers:
  x: {dtype: f32, shape: [7, 101]}
  y: {dtype: f32, shape: [7, 101]}
args: [x, y, {i32: 101}, {i32: 1234}, {u64: 0}, {u64: 0}]
