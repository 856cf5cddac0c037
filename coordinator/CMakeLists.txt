landrace_library(coordinator
  SOURCES campaign.cc dispatcher.cc lease_table.cc local_workers.cc policy.cc server.cc
          task_search.cc
  DEPENDS landrace_emitters landrace_proto_service)
