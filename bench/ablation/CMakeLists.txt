landrace_library(ablation
  SOURCES bandits.cc cell_gradients.cc controls.cc gene_model.cc methods.cc model_ascent.cc
          summary.cc table.cc
  DEPENDS landrace_benched_search nlohmann_json::nlohmann_json)
landrace_program(ablation_bench
  SOURCES ablation.cc DEPENDS landrace_ablation absl::flags absl::flags_parse)
