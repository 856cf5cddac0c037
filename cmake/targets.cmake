# The functions that folders declare their targets with.

# landrace_precompile(NAME [HEADER...]) precompiles the headers that nearly every unit needs, and
# these, for the targets of this folder and those below it.
macro(landrace_precompile name)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/pch.cc CONTENT "")
  add_library(${name} OBJECT ${PROJECT_BINARY_DIR}/pch.cc)
  target_link_libraries(${name} PRIVATE fmt::fmt)
  target_precompile_headers(${name} PRIVATE
    <algorithm> <chrono> <filesystem> <functional> <map> <memory> <optional> <random> <set>
    <string> <thread> <variant> <vector> <condition_variable> <deque> <fstream> <mutex> <span>
    <unordered_map> <unordered_set> <google/protobuf/generated_message_reflection.h>
    <google/protobuf/generated_enum_reflection.h> <google/protobuf/extension_set.h>
    <absl/status/statusor.h> <fmt/format.h>
    <google/protobuf/message.h> <google/protobuf/map_field_inl.h> <google/protobuf/map_entry.h>
    ${ARGN})
  set(LANDRACE_PRECOMPILED ${name})
endmacro()

landrace_precompile(landrace_pch)

function(landrace_configure target)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PUBLIC fmt::fmt absl::statusor ${ARGN})
  target_precompile_headers(${target} REUSE_FROM ${LANDRACE_PRECOMPILED})
  if(LANDRACE_UNITY)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
endfunction()

# landrace_library(NAME SOURCES ... DEPENDS ...) makes the static library landrace_NAME.
function(landrace_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;DEPENDS")
  add_library(landrace_${name} STATIC ${arg_SOURCES})
  landrace_configure(landrace_${name} ${arg_DEPENDS})
endfunction()

# landrace_program(NAME SOURCES ... DEPENDS ...) makes bin/NAME.
function(landrace_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;DEPENDS")
  add_executable(${name} ${arg_SOURCES})
  landrace_configure(${name} ${arg_DEPENDS})
endfunction()

# landrace_test(NAME SOURCES ... DEPENDS ...) makes bin/NAME_test. It runs in the source tree's
# root, so that the same binary finds its files on any machine that has a checkout.
function(landrace_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;DEPENDS")
  landrace_program(${name}_test SOURCES ${arg_SOURCES} DEPENDS ${arg_DEPENDS} GTest::gmock_main
                   landrace_test_environment)
  gtest_discover_tests(${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} NO_PRETTY_VALUES
                       DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 600)
endfunction()

# landrace_embed(TARGET FILE...) builds text files into a target. For folder/name.cuh,
#   constexpr std::string_view kText =
#   #include "folder/name.cuh.inc"
#       ;
function(landrace_embed target)
  foreach(file ${ARGN})
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/${file})
    file(RELATIVE_PATH relative ${PROJECT_SOURCE_DIR} ${source})
    file(READ ${source} text)
    set(literal "R\"embedded(${text})embedded\"\n")
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/embedded/${relative}.inc CONTENT "@literal@" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  endforeach()
  target_include_directories(${target} SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/embedded)
endfunction()
