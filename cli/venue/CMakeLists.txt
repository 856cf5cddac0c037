target_sources(landrace_cli PRIVATE header_check.cc staff.cc venue.cc)
