target_sources(landrace_cli PRIVATE tune.cc)
