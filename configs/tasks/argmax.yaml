# Greedy decoding over Qwen2's vocabulary.
name: argmax
dims: {sequences: 1024, vocab: 151936}
inputs:
  logits: f32[sequences, vocab]
compute: |
  token = argmax(logits, -1)
outputs: [token]
