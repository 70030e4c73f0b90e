kernel: scan.cu
entry: scan_in_a_warp
grid: [1]
block: [32]
buffers:
  x: {dtype: i32, shape: [&n 16000]}
  y: {dtype: i32, shape: [*n]}
args: [x, y, {i32: *n}]
