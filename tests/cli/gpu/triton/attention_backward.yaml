kernel: attention_backward.ptx
grid: [5]
block: [32]
shared_bytes: 2688
buffers:
  q: {dtype: f16, shape: [80, 16]}
  k: {dtype: f16, shape: [80, 16]}
  v: {dtype: f16, shape: [80, 16]}
  do: {dtype: f16, shape: [80, 16]}
  log_sums: {dtype: f32, shape: [80]}
  deltas: {dtype: f32, shape: [80]}
  dq: {dtype: f32, shape: [80, 16]}
  dk: {dtype: f32, shape: [80, 16]}
  dv: {dtype: f32, shape: [80, 16]}
args: [q, k, v, do, log_sums, deltas, dq, dk, dv, {i32: 80}, {u64: 0}, {u64: 0}]
