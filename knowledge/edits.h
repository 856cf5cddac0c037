// Reflection's edits. They lie over the insights, which stay as they were measured.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "knowledge/records.h"

namespace landrace {

// What is wrong with the edit itself, whoever made it; or null.
const char* FaultOfEdit(const proto::InsightEdit& edit);

inline bool IsReverted(const proto::InsightEdit& edit) { return edit.revision() % 2 == 1; }
// The same edit reverted, or restored, as a revision that replaces it in any merge.
proto::InsightEdit Toggled(proto::InsightEdit edit);

// As in "where the row fits in shared memory, for a length of at most 32768".
std::string ScopeText(const proto::InsightEdit& scope);

// All of them, oldest first.
absl::StatusOr<std::vector<proto::InsightEdit>> ReadEdits(const Records& records);

// An insight as its readers see it.
struct EditedInsight {
  proto::Insight insight;  // With the evidence of those that are merged into it.
  std::string words;
  std::string condition;  // Of its scope; it may be empty.
  std::vector<proto::InsightEdit> edits;

  std::string When() const;
};

// The edits in force.
class Overlay {
 public:
  static absl::StatusOr<Overlay> Read(const Records& records);

  bool Touches(uint64_t insight) const { return changes_.contains(insight); }
  // Whether its scope has rows of this length. A length of 0 is any.
  bool Admits(uint64_t insight, int64_t row_length) const;
  // Nothing for one that is retired, or merged into another.
  absl::StatusOr<std::optional<EditedInsight>> Apply(const Records& records,
                                                     proto::Insight insight) const;

 private:
  struct Changes {
    std::optional<proto::InsightEdit> wording, scope;
    bool retired = false;
    uint64_t into = 0;
    std::vector<proto::InsightEdit> merges;  // Of others into it.
  };

  void Add(const proto::InsightEdit& edit);
  absl::Status AddMerged(const Records& records, uint64_t into, EditedInsight& edited) const;

  std::unordered_map<uint64_t, Changes> changes_;
};

}  // namespace landrace
