target_sources(landrace_workers PRIVATE
  counters.cc nsight_compute.cc sanitizer.cc sanitizer_report.cc tool_run.cc)
target_sources(landrace-runner PRIVATE single_run.cc)
