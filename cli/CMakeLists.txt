landrace_library(cli
  SOURCES check.cc doctor.cc export.cc flag_values.cc json.cc new_run.cc progress.cc report.cc
          resume.cc run.cc show.cc signals.cc summary.cc venue.cc words.cc worker.cc
  DEPENDS landrace_coordinator landrace_exporters landrace_workers absl::strings absl::time
          nlohmann_json::nlohmann_json)
target_compile_definitions(landrace_cli PUBLIC LANDRACE_VERSION="${PROJECT_VERSION}")

landrace_program(landrace SOURCES main.cc DEPENDS landrace_cli CLI11::CLI11)
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

add_subdirectory(kb)
add_subdirectory(tune)
