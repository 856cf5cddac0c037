landrace_test(user_kernels
  SOURCES examples_test.cc host_code_test.cc includes_test.cc lasting_state_test.cc
  DEPENDS landrace_device_testing)
