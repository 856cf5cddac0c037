landrace_program(gallery_test SOURCES gallery_test.cc
  DEPENDS landrace_device_testing landrace_workers GTest::gmock_main)

# A process for each target, and not for each task, as the tasks share the runner's own kernels.
foreach(part _Cuda _OpenCl Contents)
  add_test(NAME Gallery${part} COMMAND gallery_test --gtest_filter=*${part}*
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(Gallery${part} PROPERTIES TIMEOUT 900
                       SKIP_REGULAR_EXPRESSION "no device for this target")
endforeach()
