find_package(GTest REQUIRED)
include(GoogleTest)

# Optimising GoogleTest's macros takes longer than running them.
if(LANDRACE_UNITY)
  add_compile_options(-O0)
endif()
add_compile_definitions(GTEST_HAS_PTHREAD=1)
landrace_precompile(landrace_test_pch <gmock/gmock.h>)

add_library(landrace_test_environment OBJECT environment.cc)
target_link_libraries(landrace_test_environment PRIVATE GTest::gtest)

foreach(folder task workers gallery sandbox generator archive exporters emitters tuning coordinator
               knowledge llm prompts dashboard cli user_kernels fuzz bench)
  add_subdirectory(${folder})
endforeach()
