target_sources(landrace_cli PRIVATE listening.cc remote.cc service_flags.cc)
