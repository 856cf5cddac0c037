target_sources(landrace_cli PRIVATE
  backup.cc campaign_commands.cc campaign_file.cc compare.cc hosting.cc loader.cc new_run.cc
  origin.cc sbatch.cc sections.cc slurm_jobs.cc task_finder.cc trajectory.cc worker_array.cc)
landrace_embed(landrace_cli job.sh)
