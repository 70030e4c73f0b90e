kernel: transpose.cu
entry: transpose_with_conflicts
grid: [16, 16]  # At least a block for each 32 columns and 32 rows.
block: [32, 8]
buffers:
  x: {dtype: f32, shape: [&rows 512, &cols 512]}
  y: {dtype: f32, shape: [*cols, *rows]}
args: [x, y, {u32: *rows}, {u32: *cols}]
