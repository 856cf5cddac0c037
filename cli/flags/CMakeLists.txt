target_sources(landrace_cli PRIVATE
  flag_values.cc llm_flags.cc service_flags.cc settings.cc shared_flags.cc staffing.cc)

landrace_library(grammar SOURCES grammar.cc DEPENDS landrace_task CLI11::CLI11)
target_compile_definitions(landrace_grammar PUBLIC LANDRACE_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(grammar.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
