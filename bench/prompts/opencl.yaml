tasks: [filter.yaml, norm_silu.yaml, linear.yaml]
