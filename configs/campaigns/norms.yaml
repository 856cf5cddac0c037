# landrace run configs/campaigns/norms.yaml --out runs/norms
# Small enough for a laptop's CPU. Paths are relative to this file.
format: 1
tasks:
  - {file: ../tasks/rmsnorm.yaml, set: {tokens: 256, hidden: [1024, 4096]}}
  - {file: ../tasks/layernorm.yaml, set: {tokens: 256}}
budget: {seconds: 20, evals: 200}  # For each task; whichever comes first.
archive: {selection: curiosity}
