landrace_test(tuning
  SOURCES command_test.cc emitter_test.cc replay_test.cc tuner_test.cc ../cli/program.cc
  DEPENDS landrace_cli)
add_dependencies(tuning_test landrace)
