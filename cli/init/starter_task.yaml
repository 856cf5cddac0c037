# A landrace task: what to compute, on tensors of which types and sizes. This one is RMSNorm.
#
#   landrace run FILE --budget 10s       searches it, on the best device
#   landrace run FILE --set rows=8192    the same, at another size
#
# For checks and completion in an editor, run `landrace schema > task.schema.json` in this folder,
# and make the first line "# yaml-language-server: $schema=task.schema.json".

# Named sizes. Each may use those before it, as in `half: cols // 2`.
dims:
  rows: 1024  # Or known only at run time: {range: [1, 8192], tune_at: [16, 1024]}
  cols: 1024

# In the order of the exported launcher's arguments. Shapes are row-major.
# The types are f64, f32, f16, bf16, i32, i64 and bool.
inputs:
  x: f32[rows, cols]
  w: {type: "f32[cols]", range: [0.5, 1.5]}  # Checks draw its values from the range.
  eps: {type: f32, value: 1e-6}              # A scalar, passed by value.

# Assignments, with PyTorch's operators and functions. Unlike PyTorch's, a reduction needs an axis,
# and keeps it with size 1 unless it is given keepdim=False.
compute: |
  mean_square = mean(x * x, dim=-1)
  y = x * rsqrt(mean_square + eps) * w

# Names that `compute` assigns.
outputs: [y]

# More keys, each with an example:
# name: rmsnorm      # The default is this file's name.
# updates: [x]       # Inputs that `compute` assigns, which are changed in place.
# start: [mine.cu]   # Kernels of your own for the search to begin from.
# tolerance: 1e-3    # Replaces the relative error that the outputs' types allow.
# cache: warm        # Times kernels without flushing L2.
