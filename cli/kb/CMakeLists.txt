target_sources(landrace_cli PRIVATE kb.cc kb_flags.cc kb_report.cc kb_upkeep.cc)
