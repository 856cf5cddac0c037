landrace_library(benched_search
  SOURCES benched_search.cc job_queue.cc recorded_device.cc workloads.cc
  DEPENDS landrace_coordinator landrace_workers absl::strings)
landrace_program(warm_start_bench
  SOURCES warm_start.cc
  DEPENDS landrace_benched_search absl::flags absl::flags_parse nlohmann_json::nlohmann_json)
landrace_program(knowledge_scale_bench
  SOURCES scale.cc DEPENDS landrace_knowledge absl::flags absl::flags_parse)
