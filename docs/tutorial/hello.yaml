kernel: hello.elf
buffers:
  x: {dtype: bf16, shape: [600, 700]}
args: [x]
