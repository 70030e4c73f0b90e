kernel: stencil.cu
grid: [16, 64]  # At least a block for each 32 columns and 8 rows.
block: [32, 8]
buffers:
  x: {dtype: f32, shape: [&rows 512, &cols 512]}
  y: {dtype: f32, shape: [*rows, *cols]}
args: [x, y, {i32: *rows}, {i32: *cols}]
