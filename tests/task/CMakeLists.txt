landrace_test(task
  SOURCES device_code_test.cc index_test.cc interpreter_test.cc kernel_file_test.cc
          kernel_params_test.cc lowering_test.cc npy_test.cc roofline_test.cc run_time_test.cc
          task_file_test.cc task_limits_test.cc task_proto_test.cc task_spellings_test.cc
          user_code_test.cc
  DEPENDS landrace_task landrace_device)

landrace_program(interpret_task SOURCES interpret_task.cc DEPENDS landrace_task)
