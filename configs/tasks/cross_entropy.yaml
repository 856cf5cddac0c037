# GPT-2's training loss: the mean over the tokens whose label is not the padding value.
name: cross_entropy
dims: {tokens: 8192, vocab: 50257}
inputs:
  logits: f32[tokens, vocab]
  labels: {type: "i64[tokens]", range: [0, vocab - 1], special: -100}
compute: |
  loss = cross_entropy(logits, labels, ignore_index=-100)
outputs: [loss]
