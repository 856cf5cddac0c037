landrace_library(device_testing SOURCES device_testing.cc DEPENDS landrace_device)

landrace_test(workers
  SOURCES worker_loop_test.cc comparison_test.cc device_test.cc evaluator_test.cc features_test.cc
          oracle_test.cc policy_test.cc reference_test.cc trial_test.cc turns_test.cc
          verdicts_test.cc
  DEPENDS landrace_device_testing landrace_evaluator landrace_workers)
