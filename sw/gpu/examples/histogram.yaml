kernel: histogram.cu
grid: [16]
block: [256]
buffers:
  x: {dtype: u8, shape: [&n 64000]}
  counts: {dtype: u32, shape: [256]}
args: [x, counts, {u32: *n}]
