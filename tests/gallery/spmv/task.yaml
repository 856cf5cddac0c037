# A graph's adjacency matrix, in CSR form, times a vector. Every value in the file is 1. Some rows
# are empty, one has 400 entries, and the rest have up to 20.
dims: {rows: 96, cols: 500, entries: 1272}
inputs:
  starts: {type: "i32[rows + 1]", file: starts.npy}
  columns: {type: "i32[entries]", file: columns.npy}
  values: {type: "f32[entries]", file: values.npy}
  x: f32[cols]
reference: [reference.cu, reference.cl]
outputs: {y: "f32[rows]"}
include: [../include]
cache: warm
