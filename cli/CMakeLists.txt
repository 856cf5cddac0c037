landrace_library(cli
  SOURCES check.cc commands.cc doctor.cc export.cc resume.cc run.cc show.cc
  DEPENDS landrace_coordinator landrace_exporters landrace_grammar landrace_prompts landrace_workers
          absl::strings absl::time nlohmann_json::nlohmann_json)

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

foreach(folder access campaigns dashboard flags init kb mcp reports service shell torch tune venue)
  add_subdirectory(${folder})
endforeach()
