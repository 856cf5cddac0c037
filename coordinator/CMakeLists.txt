find_library(LANDRACE_LIBRARY_reflection grpc++_reflection REQUIRED)

landrace_library(coordinator
  SOURCES admission.cc advice_reader.cc baseline.cc best_file.cc campaign.cc campaign_desk.cc
          campaign_service.cc coordinator.cc depot.cc dispatcher.cc dispatcher_feeding.cc
          dispatcher_vetting.cc finals.cc heritage.cc knowledge_link.cc knowledge_reflection.cc
          knowledge_service.cc knowledge_writer.cc known_good.cc linked_campaign.cc local_workers.cc
          policy.cc resuming.cc roster.cc server.cc sharing.cc suitability.cc task_search.cc
          thread_team.cc workload_shelf.cc
  DEPENDS landrace_emitters landrace_workers landrace_proto_campaigns landrace_proto_service
          absl::strings ${LANDRACE_LIBRARY_reflection})
