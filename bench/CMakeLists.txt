landrace_program(verdicts_bench
  SOURCES verdicts.cc DEPENDS landrace_workers absl::strings nlohmann_json::nlohmann_json)
add_subdirectory(knowledge)
add_subdirectory(ablation)
add_subdirectory(cluster)
add_subdirectory(store)
