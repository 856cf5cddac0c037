# The gradient of the bias in GPT-2's feed-forward block: a sum over all the tokens of a batch.
name: column_sum
dims: {tokens: 65536, hidden: 3072}
inputs:
  grad: f32[tokens, hidden]
compute: |
  grad_bias = sum(grad, 0)
outputs: [grad_bias]
