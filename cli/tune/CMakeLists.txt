target_sources(landrace_cli PRIVATE cache_text.cc recorded_space.cc replay.cc reports.cc tune.cc)
target_link_libraries(landrace_cli PUBLIC ZLIB::ZLIB)
