landrace_library(llm
  SOURCES embedder.cc http.cc
  DEPENDS PkgConfig::CURL absl::strings nlohmann_json::nlohmann_json)
