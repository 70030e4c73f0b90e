kernel: persistent.ptx
grid: [2]
block: [128]
shared_bytes: 26648
buffers:
  a: {dtype: bf16, shape: [144, 208]}
  b: {dtype: bf16, shape: [48, 208]}
  c: {dtype: f32, shape: [144, 48]}
args: [{tensor_map: a, box: [64, 32], swizzle: 64}, {i32: 144}, {i32: 208}, {i64: 208}, {i64: 1}, {tensor_map: b, box: [32, 32], swizzle: 64}, {i32: 48}, {i32: 208}, {i64: 208}, {i64: 1}, {tensor_map: c, box: [64, 32], swizzle: 128}, {i32: 144}, {i32: 48}, {i64: 48}, {i64: 1}, {u64: 0}, {u64: 0}]
