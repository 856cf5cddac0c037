# Next-token probabilities over GPT-2's vocabulary, whose odd size leaves most rows unaligned.
name: softmax_vocab
dims: {tokens: 4096, vocab: 50257}
inputs:
  logits: bf16[tokens, vocab]
compute: |
  probs = softmax(logits, -1)
outputs: [probs]
