# The tuner's arithmetic runs on the campaign's thread, and is several times quicker in vectors.
landrace_library(tuner
  SOURCES covariance.cc embedding.cc gaussian_process.cc history.cc space.cc tuner.cc)
target_compile_options(landrace_tuner PRIVATE -O3 -fno-trapping-math)
set_target_properties(landrace_tuner PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)

target_sources(landrace_emitters PRIVATE axis_slopes.cc param_space.cc)
target_link_libraries(landrace_emitters PUBLIC landrace_tuner)
