target_sources(landrace_cli PRIVATE staff.cc venue.cc)
