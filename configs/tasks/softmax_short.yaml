# Attention weights in ViT-B/16: 196 patches and a class token make many short rows of odd length.
name: softmax_short
dims: {batch: 256, heads: 12, tokens: 197}
inputs:
  scores: f32[batch, heads, tokens, tokens]
compute: |
  weights = softmax(scores, -1)
outputs: [weights]
