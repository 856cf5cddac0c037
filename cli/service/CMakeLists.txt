target_sources(landrace_cli PRIVATE service_flags.cc)
