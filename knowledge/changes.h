// Reads each candidate of a search as a change to an earlier one.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "archive/task_state.h"
#include "knowledge/outline.h"
#include "knowledge/techniques.h"

namespace landrace {

// A proposal without its source.
struct KernelChoices {
  Genome genome;
  ParamValues params;   // Defaults included.
  uint64_t source = 0;  // A hash of the file, without the params.
  std::string line;     // For people.
  std::vector<std::string> advice;
  bool written = false;  // An LLM or an agent wrote the file.
};

class ChangeReader {
 public:
  using ProposalReader = std::function<absl::StatusOr<proto::Proposal>(const proto::Candidate&)>;

  ChangeReader(const Task& task, const TaskState& state, ProposalReader proposal_of);

  // Each of the state's candidates, in order, before any is described.
  void Add(const proto::Proposal& proposal);
  const KernelChoices& ChoicesOf(int64_t id) const { return choices_[id - 1]; }

  // Fills in the attempt's techniques and its two lines. Gives the kernel that it is a change to:
  // its parent, or the generator's first guess, or its file's first params; or null.
  absl::StatusOr<const proto::Candidate*> Describe(const proto::Candidate& candidate,
                                                   proto::Attempt& attempt);
  // The first proposal of the candidate's kernel file, if it has no genome.
  absl::StatusOr<proto::Proposal> FirstOfFile(int64_t id) const;

 private:
  struct Anatomy {
    Outline outline;
    std::vector<Gene> genes;  // In the order in which each decides those after it.
  };

  int64_t BaseOf(const proto::Candidate& candidate) const;
  const Anatomy& AnatomyOf(int64_t id);
  void DescribeGenes(int64_t base, const proto::Candidate& candidate, proto::Attempt& attempt);
  absl::Status DescribeWritten(const proto::Candidate& base, const proto::Candidate& candidate,
                               proto::Attempt& attempt) const;
  bool IsNewlyWritten(int64_t id) const;

  const Task& task_;
  const TaskState& state_;
  const ProposalReader proposal_of_;
  Genome first_guess_;
  std::vector<KernelChoices> choices_;
  int64_t plain_id_ = 0;
  int64_t first_guess_id_ = 0;
  std::map<uint64_t, int64_t> first_of_source_;
  std::map<int64_t, Anatomy> anatomies_;
};

}  // namespace landrace
