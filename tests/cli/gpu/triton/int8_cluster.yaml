kernel: int8_cluster.ptx
grid: [4, 1]
block: [128]
shared_bytes: 32768
buffers:
  a: {dtype: i8, shape: [144, 208]}
  b: {dtype: i8, shape: [48, 208]}
  c: {dtype: i32, shape: [144, 48]}
args: [a, b, c, {i32: 144}, {i32: 48}, {i32: 208}, {u64: 0}, {u64: 0}]
