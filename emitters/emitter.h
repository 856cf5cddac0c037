// An emitter is a way to propose candidates. To add one, write its file and list it in registry.cc.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "archive/draw.h"
#include "archive/task_state.h"
#include "proto/store.pb.h"
#include "task/status.h"
#include "task/task.h"

namespace landrace {

class Advisor;  // knowledge/advice.h
class LlmLink;  // emitters/calls/llm_link.h
class Store;    // archive/store.h

// What an emitter sees of its task. It outlives the emitter, and changes only between calls.
struct SearchView {
  const Task& task;
  const TaskState& state;  // Bound to a device.
  // A candidate's source and genome.
  std::function<absl::StatusOr<proto::Proposal>(const proto::Candidate&)> proposal_of;
  Advisor* advisor = nullptr;    // What earlier searches learned; null without a knowledge base.
  const Store* store = nullptr;  // For results and settings; null where there is no run.
  int index = 0;                 // Of the task in the run.
  LlmLink* llm = nullptr;        // Null without a model.
};

// One of an emitter's operators.
struct Arm {
  enum class Turn {
    kPaid,        // Whenever it has something, as that is paid for. Its proposals name their arms.
    kAhead,       // First of the rest, and then `share` times for each turn of the opening.
    kOpening,     // Before all others, until it first has nothing.
    kShared,      // As it is drawn, by its share.
    kLastResort,  // When no other has anything.
  };

  std::string name;
  Turn turn = Turn::kShared;
  // Of the draws. An emitter's shares sum to 1, but for arms that mostly have nothing.
  double share = 1;
};

using Emission = absl::StatusOr<std::optional<proto::Proposal>>;

class Emitter {
 public:
  virtual ~Emitter() = default;

  virtual std::vector<Arm> Arms() const = 0;

  // A kernel that the task has never had, with its parent, island, genome and schedule; or nothing
  // for now. It runs on the campaign's thread, so it takes milliseconds: a slow emitter works in
  // the background, and answers with what is ready.
  virtual Emission Propose(const std::string& arm, Rng& rng) = 0;

  // True once it is certain that it will never have anything again.
  virtual bool UsedUp() const = 0;

  // True while it works in the background on what it will propose.
  virtual bool Pending() const { return false; }

  // True while the others should wait, to leave some of the budget for what is pending.
  virtual bool ClaimsBudget() const { return false; }
  // True while something that is paid for has yet to be measured, for which the clock should wait.
  virtual bool Owes() const { return false; }

  // Starts background work. It is called before each turn, whoever's that is.
  virtual absl::Status Tend(bool /*opening_over*/, Rng& /*rng*/) { return absl::OkStatus(); }

  // The search has stopped: the time to learn from its last results.
  virtual absl::Status Conclude() { return absl::OkStatus(); }
};

}  // namespace landrace
