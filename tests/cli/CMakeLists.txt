landrace_test(cli
  SOURCES end_to_end_test.cc flag_values_test.cc help_test.cc program.cc
  DEPENDS landrace_cli)
add_dependencies(cli_test landrace)
