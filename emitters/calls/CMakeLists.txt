target_sources(landrace_emitters PRIVATE call_log.cc caps.cc exchange.cc keys.cc llm_link.cc
                                         model_line.cc)
target_link_libraries(landrace_emitters PUBLIC landrace_llm landrace_proto_llm)
