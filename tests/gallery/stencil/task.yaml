# A Laplacian, which cancels all of an offset. The reference leaves the boundary to its caller.
dims: {n: 64}
inputs:
  u: f64[n, n]
reference: [reference.cu, reference.cl]
outputs: {v: "f64[n, n]"}
include: [../include]
cache: warm
