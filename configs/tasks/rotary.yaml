# The rotary position embedding of Llama 3 8B's queries, which pairs the two halves of each head.
name: rotary
dims: {batch: 4, tokens: 8192, heads: 32, pairs: 64}
inputs:
  q: bf16[batch, tokens, heads, 2 * pairs]
  cosines: {type: "bf16[tokens, 1, 2 * pairs]", range: [-1, 1]}
  sines: {type: "bf16[tokens, 1, 2 * pairs]", range: [-1, 1]}
compute: |
  turned = cat([-q[:, :, :, pairs:], q[:, :, :, :pairs]], -1)
  y = q * cosines + turned * sines
outputs: [y]
