// A task's candidates, and the indexes over them. Most are kept packed, so that millions fit.
#pragma once

#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "archive/descriptors.h"
#include "proto/store.pb.h"
#include "task/status.h"

namespace landrace {

// What is known of a candidate without unpacking it. Snapshots hold these bytes.
struct CandidateRow {
  uint64_t source_hash = 0;
  uint64_t binary_hash = 0;
  uint64_t verdict_event = 0;
  double fitness = 0;  // 0 without one.
  double noise = 0;
  Cell cell = -1;  // Negative without one.
  int32_t island = 0;
  proto::Verdict verdict = proto::VERDICT_UNSPECIFIED;
  bool all_families = false;
  bool revisited = false;  // It has a confirmation, or Nsight Compute was asked about it.
  bool carried = false;
  bool present = false;
};

CandidateRow RowOf(const proto::Candidate& candidate, std::optional<Cell> cell);

// For one thread, even to read, as reading unpacks. A copy is independent.
class CandidateTable {
 public:
  // In a large run, what it points at lasts only until its next step. Keep ids, or call Find.
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = proto::Candidate;
    using difference_type = std::ptrdiff_t;
    using pointer = const proto::Candidate*;
    using reference = const proto::Candidate&;

    Iterator(const CandidateTable& table, int64_t id) : table_(&table), id_(id) {}
    reference operator*() const { return table_->Peek(id_, scratch_); }
    pointer operator->() const { return &**this; }
    Iterator& operator++() {
      ++id_;
      return *this;
    }
    bool operator==(const Iterator& other) const { return id_ == other.id_; }

   private:
    const CandidateTable* table_;
    int64_t id_;
    mutable proto::Candidate scratch_;
  };
  using value_type = proto::Candidate;
  using const_iterator = Iterator;

  CandidateTable();
  CandidateTable(const CandidateTable& other);
  CandidateTable(CandidateTable&& other) noexcept;
  CandidateTable& operator=(CandidateTable other) noexcept;
  ~CandidateTable();

  int size() const { return static_cast<int>(rows().size()); }
  bool empty() const { return rows().empty(); }
  Iterator begin() const { return {*this, 1}; }
  Iterator end() const { return {*this, size() + 1}; }
  const proto::Candidate& operator[](int position) const { return *Find(position + 1); }
  // Candidate 1 first.
  const std::vector<CandidateRow>& rows() const;
  // Null for an id that there is not. The candidate stays unpacked, and in place, until Pack.
  const proto::Candidate* Find(int64_t id) const;
  // The same without keeping it unpacked: the answer may be `scratch`.
  const proto::Candidate& Peek(int64_t id, proto::Candidate& scratch) const;

  // The id after the last makes a new one. Reindex must follow each change.
  proto::Candidate& Edit(int64_t id);
  void Reindex(const proto::Candidate& candidate, std::optional<Cell> cell);

  const std::set<int64_t>& unanswered() const;
  const std::set<int64_t>& revisited() const;
  int64_t carried() const;
  bool HasSource(uint64_t source_hash) const;
  // Visits those with a fitness, fittest first, while `visit` gives true.
  void Rank(const std::function<bool(int64_t id)>& visit) const;
  // The fittest that has passed every input family, or 0.
  int64_t Leader() const;
  // The first event that showed this binary to be wrong, or 0.
  uint64_t WrongSince(uint64_t binary_hash) const;
  // Those that were ever correct with this binary, ascending. Each is given once.
  std::vector<int64_t> TakeTwins(uint64_t binary_hash);

  size_t unpacked() const;
  // Ends the pointers to all but those that `keep` names, the unanswered and the revisited.
  void Pack(const std::set<int64_t>& keep);

  // The pages that have changed since the last call.
  std::vector<proto::CandidatePage> TakeChangedPages();
  // Pages come in order, into a new table.
  absl::Status LoadPage(proto::CandidatePage page);

 private:
  struct Contents;
  std::unique_ptr<Contents> contents_;
};

}  // namespace landrace
