kernel: tf32_split_k.ptx
grid: [5, 3, 3]
block: [64]
shared_bytes: 6144
buffers:
  a: {dtype: f32, shape: [144, 208]}
  b: {dtype: f32, shape: [48, 208]}
  c: {dtype: f32, shape: [144, 48]}
args: [a, b, c, {i32: 144}, {i32: 48}, {i32: 208}, {u64: 0}, {u64: 0}]
