tasks:
  - {file: filter.yaml, set: {height: 3000, width: 4500}}
  - {file: norm_silu.yaml, set: {rows: 4096, cols: 5000}}
  - linear_bf16.yaml
