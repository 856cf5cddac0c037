// What became of each answer for one task: a fold over its journal "answers/TASK".
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "emitters/emitter.h"
#include "proto/prompts.pb.h"

namespace landrace {

class AnswerBook {
 public:
  AnswerBook(const SearchView& view, Store& store);

  absl::Status Load();
  // An answer that names a candidate must be followed by that candidate's proposal.
  absl::Status Add(const proto::AnswerEntry& answer);
  absl::Status Close(int64_t call);

  bool Has(int64_t call) const { return answers_.contains(call); }
  bool empty() const { return answers_.empty(); }
  size_t size() const { return answers_.size(); }
  // Those that are not closed, oldest first.
  std::vector<proto::AnswerEntry> Open() const;
  // Whether its candidate has yet to be measured.
  bool IsAwaited(const proto::AnswerEntry& answer) const;
  bool HasAwaited() const;
  // The candidate whose code has this fingerprint, or 0.
  int64_t Twin(uint64_t fingerprint) const;

  // Why the checker rejected a candidate.
  std::string Rejection(const proto::Candidate& candidate) const;
  // The idea and its fate, in a line.
  std::string Account(const proto::AnswerEntry& answer) const;
  std::vector<std::string> LatestAccounts(size_t count) const;

 private:
  void Remember(proto::AnswerEntry entry);

  const SearchView& view_;
  Store& store_;
  std::string journal_;
  std::map<int64_t, proto::AnswerEntry> answers_;  // By call.
  std::set<int64_t> open_;
  std::unordered_map<uint64_t, int64_t> twins_;
};

}  // namespace landrace
