target_sources(landrace_cli PRIVATE llm_flags.cc)
