# Top-p sampling over Llama 3's vocabulary: the running total of each row of probabilities.
name: cumsum
dims: {sequences: 1024, vocab: 128256}
inputs:
  probs: f32[sequences, vocab]
compute: |
  total = cumsum(probs, -1)
outputs: [total]
