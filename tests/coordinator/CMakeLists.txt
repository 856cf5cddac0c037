landrace_test(coordinator
  SOURCES baseline_test.cc campaign_test.cc fake_worker.cc finals_test.cc fleet_test.cc
          knowledge_link_test.cc server_test.cc
  DEPENDS landrace_coordinator)

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  target_sources(coordinator_test PRIVATE tsan_grpc_order.cc)
  set_source_files_properties(tsan_grpc_order.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
