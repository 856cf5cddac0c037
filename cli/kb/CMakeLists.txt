target_sources(landrace_cli PRIVATE kb.cc kb_flags.cc kb_report.cc kb_upkeep.cc)
target_sources(landrace_coordinator PRIVATE ../../coordinator/knowledge_reflection.cc ../../coordinator/knowledge_writer.cc)
