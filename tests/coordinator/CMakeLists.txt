landrace_test(coordinator
  SOURCES baseline_test.cc campaign_test.cc fake_worker.cc finals_test.cc leases_test.cc
  DEPENDS landrace_coordinator)
