// The archive of one task on one device model: a grid for each island, and how they were filled.
// Pure: the same candidates in the same order give the same archive.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "archive/candidate_table.h"
#include "archive/descriptors.h"
#include "archive/gradients.h"
#include "archive/grid.h"
#include "proto/store.pb.h"
#include "task/status.h"

namespace landrace {

// What an arrival did for its island.
struct Placement {
  bool taken = false;
  double displaced_fitness = 0;  // 0 if the cell was empty.
};

// Of a new run. Gradients and the bandit are off, as neither is shown to pay.
proto::ArchiveSettings DefaultArchiveSettings();

class Archive {
 public:
  Archive() = default;
  static absl::StatusOr<Archive> Create(const proto::ArchiveSettings& settings,
                                        const proto::ArchiveRecord& record = {});

  // Takes in an answered candidate, on its own island. One without a fitness gets no cell, and
  // only counts against its parent, which may be null.
  Placement Add(const proto::Candidate& candidate, const proto::Candidate* parent);

  // Drops a candidate from every island. Its cell goes to the best of `others` that belongs there.
  void Remove(int64_t id, const std::vector<CandidateRow>& others);

  // Nothing for a candidate without a fitness.
  std::optional<Cell> CellOf(const proto::Candidate& candidate) const;
  int IslandOf(const proto::Candidate& candidate) const;

  // The fittest elite of each cell over all islands, fittest first.
  std::vector<proto::Elite> Elites() const;
  // All zero where gradients are turned off.
  Gradient GradientAt(int island, Cell cell) const;

  const proto::ArchiveSettings& settings() const { return settings_; }
  const Descriptors& descriptors() const { return descriptors_; }
  const std::vector<Grid>& islands() const { return islands_; }
  proto::ArchiveRecord Save() const;

 private:
  Placement Place(int64_t id, const CandidateRow& row);
  void Credit(const proto::Candidate& parent, const proto::Candidate& child, bool taken);
  void Migrate();

  proto::ArchiveSettings settings_;
  Descriptors descriptors_;
  std::vector<Grid> islands_ = std::vector<Grid>(1);
  TransitionTable transitions_;
  int64_t arrivals_ = 0;
};

}  // namespace landrace
