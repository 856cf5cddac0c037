# landrace run configs/slurm/all_tasks.yaml --slurm --detach --out /shared/runs/all --state-dir /tmp
tasks:
  - ../tasks/*.yaml
budget: {seconds: 300}
target: cuda
slurm:
  workers: 8
  partition: gpu
  gpus: 1
  cpus: 8  # They compile while the GPU measures.
  time: "4:00:00"
  flags: [--constraint=h100]
  coordinator: {partition: cpu, time: "2-00:00:00", cpus: 2, memory: 4G}
