kernel: scan.cu
entry: scan_across_blocks
grid: [64]
block: [256]
buffers:
  x: {dtype: i32, shape: [&n 16000]}
  y: {dtype: i32, shape: [*n]}
  next_tile: {dtype: i32, shape: [1]}
  posts: {dtype: u64, shape: [4096]}  # At least one for each 256 elements.
args: [x, y, {i32: *n}, next_tile, posts]
