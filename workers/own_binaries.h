// A runner's compiled copies of the evaluator's own code.
#pragma once

#include <future>
#include <map>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "proto/runner.pb.h"

namespace landrace {

// Safe from any thread.
class OwnBinaries {
 public:
  using Given = google::protobuf::RepeatedPtrField<proto::OwnBinary>;

  // Takes these, if there are any, in place of all that it has handed over.
  void Adopt(const Given& given);
  // Starts to compile the plan on a thread of its own, unless it is there or under way.
  void Order(const proto::LaunchPlan& plan, const proto::Device& device);
  absl::StatusOr<proto::Binary> Get(const proto::LaunchPlan& plan, const proto::Device& device);
  // Adds those that it has compiled since the last call.
  void HandOver(Given& compiled);

 private:
  using Outcome = std::shared_future<absl::StatusOr<proto::Binary>>;
  struct Entry {
    Outcome outcome;
    bool handed_over = false;

    bool finished() const;
  };

  Outcome Find(const proto::LaunchPlan& plan, const proto::Device& device);

  std::mutex mutex_;
  std::map<std::string, Entry> entries_;  // By the plan's bytes.
};

}  // namespace landrace
