# Apart, so that the runner links no RocksDB.
landrace_library(descriptors SOURCES descriptors.cc DEPENDS landrace_proto)

landrace_library(archive
  SOURCES archive.cc bandit.cc candidate_table.cc comparisons.cc content_hash.cc event_log.cc
          files.cc fitness.cc gradients.cc grid.cc mirror.cc profile.cc run_state.cc selection.cc
          snapshots.cc store.cc store_folder.cc tail.cc task_state.cc
  DEPENDS landrace_descriptors landrace_proto_store landrace_task PkgConfig::ROCKSDB absl::btree
          absl::flat_hash_map absl::flat_hash_set)
