landrace_test(dashboard
  SOURCES gate_test.cc history_test.cc web_server_test.cc
  DEPENDS landrace_dashboard)

landrace_program(made_up_campaign SOURCES made_up_campaign.cc
                 DEPENDS landrace_archive landrace_task GTest::gtest)
