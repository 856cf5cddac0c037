landrace_library(coordinator
  SOURCES baseline.cc best_file.cc campaign.cc dispatcher.cc finals.cc knowledge_link.cc
          knowledge_service.cc lease_table.cc local_workers.cc policy.cc server.cc task_search.cc
  DEPENDS landrace_emitters landrace_proto_service)
