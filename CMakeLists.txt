cmake_minimum_required(VERSION 3.25)
project(landrace VERSION 0.1.0 LANGUAGES C CXX)

option(LANDRACE_TESTS "Build the tests and benchmarks" ON)
option(LANDRACE_UNITY "Compile each folder as a few large units, which halves a first build" ON)
option(LANDRACE_FUZZ "Build the fuzzers and no tests, with clang; scripts/fuzz sets this" OFF)

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

# Each folder is one library, and depends only on those before it.
foreach(folder proto task llm generator archive prompts knowledge exporters workers emitters
               coordinator dashboard cli)
  add_subdirectory(${folder})
endforeach()

if(LANDRACE_FUZZ)
  include(tests/fuzz/fuzzers.cmake)
elseif(LANDRACE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
