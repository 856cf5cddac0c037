# y = A x for a sparse matrix in CSR form. spmv/make_matrix.py writes the matrix at any size.
name: spmv
dims: {rows: 4096, nnz: 12 * rows}
inputs:
  row_start: {type: "i32[rows + 1]", file: spmv/row_start.npy}
  columns: {type: "i32[nnz]", file: spmv/columns.npy}
  values: f32[nnz]
  x: f32[rows]
outputs:
  y: f32[rows]
reference: [spmv/spmv.cu, spmv/spmv.cl]
