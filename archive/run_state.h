// All that is known about a run, as a pure fold over its log.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "archive/task_state.h"
#include "proto/store.pb.h"
#include "task/status.h"

namespace landrace {

// Up to so many candidates, a run keeps all of them unpacked.
constexpr size_t kUnpackedCandidates = 32768;

class RunState {
 public:
  // Fails for a snapshot from another version of the fold.
  static absl::StatusOr<RunState> Load(proto::Snapshot snapshot);
  proto::Snapshot Save() const;

  // Takes in event number events() + 1. One that does not fit gives an error, and changes nothing.
  absl::Status Apply(const proto::Event& event);

  // Once many candidates are unpacked, frees the memory of most. See TaskState::Find.
  void Economize();

  uint64_t events() const { return events_; }
  const proto::Settings& settings() const { return settings_; }
  // References last until a task is added.
  const std::vector<TaskState>& tasks() const { return tasks_; }
  // The numbers of a journal's events, ascending.
  const std::vector<uint64_t>& Journal(const std::string& name) const;

 private:
  friend class Snapshots;

  // All but the tasks.
  proto::Snapshot SaveRoot() const;
  absl::Status ChangeSettings(const proto::Settings& settings);
  absl::Status AddTask(proto::TaskRecord record, CandidateTable candidates = {});

  uint64_t events_ = 0;
  size_t kept_unpacked_ = 0;
  proto::Settings settings_;
  std::vector<TaskState> tasks_;
  std::map<std::string, std::vector<uint64_t>> journals_;
};

}  // namespace landrace
