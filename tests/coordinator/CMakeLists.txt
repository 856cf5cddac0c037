landrace_test(coordinator
  SOURCES campaign_test.cc fake_worker.cc leases_test.cc
  DEPENDS landrace_coordinator)
