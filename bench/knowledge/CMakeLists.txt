landrace_program(warm_start_bench
  SOURCES benched_search.cc recorded_device.cc warm_start.cc
  DEPENDS landrace_coordinator landrace_workers absl::flags absl::flags_parse absl::strings
          nlohmann_json::nlohmann_json)
landrace_program(knowledge_scale_bench
  SOURCES scale.cc DEPENDS landrace_knowledge absl::flags absl::flags_parse)
