kernel: fp8.ptx
grid: [5, 2]
block: [128]
shared_bytes: 12288
buffers:
  a: {dtype: f8e4m3, shape: [144, 208]}
  b: {dtype: f8e4m3, shape: [48, 208]}
  c: {dtype: f32, shape: [144, 48]}
args: [a, b, c, {i32: 144}, {i32: 48}, {i32: 208}, {u64: 0}, {u64: 0}]
