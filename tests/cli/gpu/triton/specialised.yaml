kernel: specialised.ptx
grid: [2, 2]
block: [384]
shared_bytes: 39384
buffers:
  a: {dtype: f16, shape: [144, 208]}
  b: {dtype: f16, shape: [48, 208]}
  c: {dtype: f16, shape: [144, 48]}
  scratch: {dtype: u8, shape: [2048]}
args: [a, b, c, {i32: 144}, {i32: 48}, {i32: 208}, scratch, {u64: 0}]
