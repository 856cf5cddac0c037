# The Python package is built into the binary, so that it needs no installing.
file(GLOB_RECURSE package_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/landrace/*.py)
set(package_table ${PROJECT_BINARY_DIR}/embedded/python_package.cc)
add_custom_command(OUTPUT ${package_table}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/python -DOUTPUT=${package_table}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_package.cmake
  DEPENDS ${package_files} embed_package.cmake VERBATIM)
add_custom_target(landrace_package_table DEPENDS ${package_table})
add_dependencies(landrace_workers landrace_package_table)
target_sources(landrace_workers PRIVATE embedded_python.cc ${package_table})
set_source_files_properties(${package_table} TARGET_DIRECTORY landrace_workers PROPERTIES
  GENERATED ON SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -w)
