kernel: fused.elf
buffers:
  x: {file: x.npy, dtype: bf16}
  w: {file: w.npy, dtype: bf16}
  bias: {file: bias.npy}
  y: {dtype: bf16, shape: [600, 1000]}
args: [x, w, bias, y, {u32: 512}]
