pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)

landrace_test(llm
  SOURCES fake_chat_server.cc link_test.cc providers_test.cc
  DEPENDS landrace_emitters PkgConfig::HTTPLIB)
