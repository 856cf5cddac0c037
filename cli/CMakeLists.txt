landrace_library(cli
  SOURCES call_report.cc check.cc declarations.cc doctor.cc export.cc flag_values.cc json.cc
          llm_flags.cc new_run.cc overwriting.cc progress.cc report.cc resume.cc run.cc show.cc
          signals.cc staff.cc summary.cc venue.cc words.cc worker.cc
  DEPENDS landrace_coordinator landrace_exporters landrace_grammar landrace_prompts landrace_workers
          absl::strings absl::time nlohmann_json::nlohmann_json)

landrace_library(grammar SOURCES grammar.cc DEPENDS landrace_task CLI11::CLI11)
target_compile_definitions(landrace_grammar PUBLIC LANDRACE_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(grammar.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

# The generator allocates so much that mimalloc saves a coordinator a tenth of its time.
landrace_program(landrace SOURCES main.cc DEPENDS ${LANDRACE_LIBRARY_mimalloc} landrace_cli)

# The link path holds the reference BLAS and LAPACK, which the system may not prefer.
set_target_properties(landrace PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
include(GNUInstallDirs)
install(TARGETS landrace landrace-runner)
install(DIRECTORY ../configs DESTINATION ${CMAKE_INSTALL_DATADIR}/landrace
        PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ../docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ../README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})

foreach(folder access campaigns dashboard init kb mcp service torch tune)
  add_subdirectory(${folder})
endforeach()
