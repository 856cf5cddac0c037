landrace_library(llm
  SOURCES anthropic.cc chat_errors.cc embedder.cc folder_model.cc http.cc http_chat.cc openai.cc
          providers.cc reasoning.cc
  DEPENDS landrace_proto_store PkgConfig::CURL absl::strings nlohmann_json::nlohmann_json)
