kernel: locked_sum.ptx
grid: [20]
block: [64]
shared_bytes: 4
buffers:
  x: {dtype: i32, shape: [20, 64]}
  y: {dtype: i32, shape: [64]}
  lock: {dtype: i32, shape: [1]}
args: [x, y, lock, {u64: 0}, {u64: 0}]
