# The gate of Llama 3 8B's feed-forward block, on the output of a merged gate and up projection.
name: swiglu
dims: {tokens: 8192, hidden: 14336}
inputs:
  gate_up: bf16[tokens, 2 * hidden]
compute: |
  y = silu(gate_up[:, :hidden]) * gate_up[:, hidden:]
outputs: [y]
