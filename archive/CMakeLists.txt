landrace_library(archive
  SOURCES archive.cc bandit.cc content_hash.cc descriptors.cc event_log.cc files.cc fitness.cc
          gradients.cc grid.cc run_state.cc selection.cc store.cc task_state.cc
  DEPENDS landrace_proto_store PkgConfig::ROCKSDB)
