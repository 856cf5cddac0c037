target_sources(landrace_cli PRIVATE greeting.cc listening.cc remote.cc)
