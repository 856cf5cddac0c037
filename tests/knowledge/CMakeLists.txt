pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)

landrace_test(knowledge
  SOURCES commands_test.cc embedder_test.cc made_up_searches.cc models_test.cc queries_test.cc
          recall_test.cc records_test.cc starter_test.cc ../cli/program.cc
          ../coordinator/fake_worker.cc
  DEPENDS landrace_coordinator PkgConfig::HTTPLIB)
add_dependencies(knowledge_test landrace)
