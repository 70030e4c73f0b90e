kernel: ranks.ptx
grid: [1]
block: [64]
shared_bytes: 256
buffers:
  x: {dtype: i32, shape: [64]}
  ordered: {dtype: i32, shape: [64]}
  sums: {dtype: i32, shape: [64]}
  counts: {dtype: i32, shape: [64]}
  gathered: {dtype: i32, shape: [64]}
  peak: {dtype: i32, shape: [1]}
args: [x, ordered, sums, counts, gathered, peak, {u64: 0}, {u64: 0}]
