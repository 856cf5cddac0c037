landrace_library(exporters
  SOURCES cuda.cc cuda_launches.cc exported_task.cc namespacing.cc python_text.cc torch.cc torch_function.cc
          torch_kernels.cc torch_module.cc torch_runtime.cc
  DEPENDS landrace_task absl::strings nlohmann_json::nlohmann_json)

# As landrace_embed, but at build time, so that an edit of the Python does not configure anew.
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded)
file(CONFIGURE OUTPUT ${embedded}/runtime/open CONTENT "R\"embedded(")
file(CONFIGURE OUTPUT ${embedded}/runtime/close CONTENT ")embedded\"")
foreach(name assumptions calls cuda function module nvrtc opencl operators originals plan traces
             trees)
  set(source ${PROJECT_SOURCE_DIR}/python/landrace/runtime/${name}.py)
  add_custom_command(OUTPUT ${embedded}/runtime/${name}.py.inc DEPENDS ${source}
    COMMAND ${CMAKE_COMMAND} -E cat open ${source} close > ${name}.py.inc
    WORKING_DIRECTORY ${embedded}/runtime VERBATIM)
  target_sources(landrace_exporters PRIVATE ${embedded}/runtime/${name}.py.inc)
endforeach()
target_include_directories(landrace_exporters SYSTEM PRIVATE ${embedded})
