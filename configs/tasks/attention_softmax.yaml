# Scaled attention scores under a padding mask, in BERT-large.
name: attention_softmax
dims: {batch: 64, heads: 16, tokens: 512}
inputs:
  scores: bf16[batch, heads, tokens, tokens]
  padding: bool[batch, 1, 1, tokens]
compute: |
  weights = softmax(masked_fill(scores * 0.125, padding, -inf), -1)
outputs: [weights]
