target_sources(landrace_cli PRIVATE call_report.cc llm_flags.cc)
target_link_libraries(landrace_cli PUBLIC landrace_prompts)
