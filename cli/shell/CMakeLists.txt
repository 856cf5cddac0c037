target_sources(landrace_cli PRIVATE overwriting.cc signals.cc words.cc)
