// Reads each candidate of a search as a change to an earlier one.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "archive/task_state.h"
#include "generator/task_generator.h"
#include "knowledge/outline.h"
#include "knowledge/techniques.h"

namespace landrace {

// Such an arm sets one gene, in one stage or in each, and any other difference follows from that.
bool ChangesOneGene(const std::string& arm);

// A proposal without its source.
struct KernelChoices {
  Genome genome;
  ParamValues params;    // Defaults included.
  uint64_t source = 0;   // A hash of the file, without the params.
  std::string line;      // For people.
  bool written = false;  // An LLM or an agent wrote the file.
};

class ChangeReader {
 public:
  using ProposalReader = std::function<absl::StatusOr<proto::Proposal>(const proto::Candidate&)>;

  ChangeReader(const Task& task, const TaskState& state, ProposalReader proposal_of);

  // Each of the state's candidates, in order, before any is described. It keeps a few bytes of
  // each.
  void Add(const proto::Proposal& proposal);
  // Whether it is a generated kernel, other than the plain program.
  bool IsScheduled(int64_t id) const { return kinds_[id - 1].scheduled; }
  // They last until Forget.
  absl::StatusOr<const KernelChoices*> ChoicesOf(int64_t id);
  // Frees what it has read and worked out since Add.
  void Forget();

  // The kernel that it is a change to: its parent, or the generator's first guess, or its file's
  // first params.
  std::optional<proto::Candidate> BaseOf(const proto::Candidate& candidate) const;
  // Fills in the attempt's techniques and its two lines.
  absl::Status Describe(const std::optional<proto::Candidate>& base,
                        const proto::Candidate& candidate, proto::Attempt& attempt);
  // The first proposal of the candidate's kernel file, if it has no genome.
  absl::StatusOr<proto::Proposal> FirstOfFile(int64_t id) const;

 private:
  struct Anatomy {
    Outline outline;
    std::vector<Gene> genes;  // In the order in which each decides those after it.
  };

  struct Kind {
    int64_t first_of_file = 0;  // 0 for a generated kernel.
    bool scheduled = false;
    bool written = false;
  };

  std::optional<proto::Candidate> CandidateAt(int64_t id) const;
  absl::StatusOr<proto::Proposal> ProposalAt(int64_t id) const;
  const Anatomy& AnatomyOf(int64_t id, const Genome& genome);
  static void DescribeGenes(const Anatomy& anatomy, const Genome& genome, const std::string& arm,
                            proto::Attempt& attempt);
  absl::Status DescribeWritten(const proto::Candidate& base, const proto::Candidate& candidate,
                               proto::Attempt& attempt) const;
  bool IsNewlyWritten(int64_t id) const;

  const Task& task_;
  const TaskState& state_;
  const ProposalReader proposal_of_;
  TaskGenerator generator_;
  Genome first_guess_;
  std::vector<Kind> kinds_;
  int64_t plain_id_ = 0;
  int64_t first_guess_id_ = 0;
  std::map<uint64_t, int64_t> first_of_source_;
  std::map<int64_t, KernelChoices> choices_;
  std::map<int64_t, Anatomy> anatomies_;
};

}  // namespace landrace
