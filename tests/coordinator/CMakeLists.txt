landrace_test(coordinator
  SOURCES baseline_test.cc campaign_test.cc fake_worker.cc finals_test.cc fleet_test.cc
          server_test.cc
  DEPENDS landrace_coordinator)
