name: array
about: One 128x128 weight-stationary MXU on ideal memory; its cycles are the array's alone
kind: array
clock: 1GHz  # assumed: so that a cycle is a nanosecond
mxu:
  count: 1  # assumed
  rows: 128  # assumed: as in most TPUs
  cols: 128  # assumed: as in most TPUs
  dataflow: ws  # assumed
  buffers: 2  # assumed
  accumulator_rows: 4294967296  # assumed: never the limit
