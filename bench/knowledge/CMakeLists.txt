landrace_library(benched_search
  SOURCES benched_search.cc intervals.cc job_queue.cc recorded_device.cc workloads.cc
  DEPENDS landrace_coordinator landrace_workers absl::strings)
landrace_library(warm_start SOURCES arm_figures.cc arms.cc nearest.cc
  DEPENDS landrace_benched_search nlohmann_json::nlohmann_json)
landrace_program(warm_start_bench
  SOURCES warm_start.cc DEPENDS landrace_warm_start absl::flags absl::flags_parse)
landrace_program(knowledge_scale_bench
  SOURCES scale.cc DEPENDS landrace_knowledge absl::flags absl::flags_parse)
