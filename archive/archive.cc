#include "archive/archive.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "archive/fitness.h"

namespace landrace {

proto::ArchiveSettings DefaultArchiveSettings() {
  proto::ArchiveSettings settings;
  settings.set_no_gradients(true);
  settings.set_no_bandit(true);
  return settings;
}

absl::StatusOr<Archive> Archive::Create(const proto::ArchiveSettings& settings,
                                        const proto::ArchiveRecord& record) {
  Archive archive;
  archive.settings_ = settings;
  LR_ASSIGN_OR_RETURN(archive.descriptors_,
                      Descriptors::Named({settings.axes().begin(), settings.axes().end()}));
  if (settings.selection() == proto::SELECTION_ISLANDS) {
    archive.islands_.resize(std::max(settings.islands(), 1));
  }
  for (const proto::Elite& elite : record.elites()) {
    archive.islands_[elite.island() % archive.islands_.size()].Offer(elite);
  }
  archive.transitions_.Load(record);
  archive.arrivals_ = record.arrivals();
  return archive;
}

std::optional<Cell> Archive::CellOf(const proto::Candidate& candidate) const {
  if (candidate.verdict() != proto::VERDICT_CORRECT || Fitness(candidate.search()) == 0) {
    return std::nullopt;
  }
  return descriptors_.CellOf(candidate.features());
}

int Archive::IslandOf(const proto::Candidate& candidate) const {
  return static_cast<int>(candidate.island() % islands_.size());
}

Placement Archive::Place(int64_t id, const CandidateRow& row) {
  if (row.cell < 0) return {};
  proto::Elite entrant;
  entrant.set_id(id);
  entrant.set_island(static_cast<int>(row.island % islands_.size()));
  entrant.set_cell(row.cell);
  entrant.set_fitness(row.fitness);
  entrant.set_noise(row.noise);
  Grid& grid = islands_[entrant.island()];
  const proto::Elite* holder = grid.At(row.cell);
  const double held = holder == nullptr ? 0 : holder->fitness();
  return {.taken = grid.Offer(entrant), .displaced_fitness = held};
}

void Archive::Credit(const proto::Candidate& parent, const proto::Candidate& child, bool taken) {
  const std::optional<Cell> from = CellOf(parent);
  if (!from) return;
  proto::Elite* elite = islands_[IslandOf(child)].At(*from);
  if (elite != nullptr && elite->id() == parent.id()) {
    elite->set_children(elite->children() + 1);
    elite->set_curiosity(elite->curiosity() + (taken ? 1 : -0.5));
  }
  if (const std::optional<Cell> to = CellOf(child)) {
    transitions_.Record(descriptors_, *from, *to,
                        std::log(Fitness(child.search()) / Fitness(parent.search())));
  }
}

Placement Archive::Add(const proto::Candidate& candidate, const proto::Candidate* parent) {
  const Placement placement = Place(candidate.id(), RowOf(candidate, CellOf(candidate)));
  if (parent != nullptr) Credit(*parent, candidate, placement.taken);
  if (CellOf(candidate)) {
    ++arrivals_;
    const int interval = settings_.migration_interval();
    if (islands_.size() > 1 && interval > 0 && arrivals_ % interval == 0) Migrate();
  }
  return placement;
}

// Each island's best is offered to the next island of a ring.
void Archive::Migrate() {
  std::vector<proto::Elite> migrants;
  for (const Grid& grid : islands_) {
    if (grid.Best() == nullptr) continue;
    proto::Elite& migrant = migrants.emplace_back(*grid.Best());
    migrant.set_island(static_cast<int>((migrant.island() + 1) % islands_.size()));
    migrant.clear_children();
    migrant.clear_curiosity();
  }
  for (const proto::Elite& migrant : migrants) islands_[migrant.island()].Offer(migrant);
}

void Archive::Remove(int64_t id, const std::vector<CandidateRow>& others) {
  for (Grid& grid : islands_) {
    const auto held = std::find_if(grid.cells().begin(), grid.cells().end(),
                                   [id](const auto& entry) { return entry.second.id() == id; });
    if (held == grid.cells().end()) continue;
    const Cell cell = held->first;
    const int island = held->second.island();
    grid.Clear(cell);
    for (int64_t other = 1; other <= std::ssize(others); ++other) {
      const CandidateRow& row = others[other - 1];
      if (row.cell == cell && other != id &&
          static_cast<int>(row.island % islands_.size()) == island) {
        Place(other, row);
      }
    }
  }
}

std::vector<proto::Elite> Archive::Elites() const {
  std::map<Cell, const proto::Elite*> fittest;
  for (const Grid& grid : islands_) {
    for (const auto& [cell, elite] : grid.cells()) {
      const proto::Elite*& best = fittest[cell];
      if (best == nullptr || elite.fitness() > best->fitness()) best = &elite;
    }
  }
  std::vector<proto::Elite> elites;
  elites.reserve(fittest.size());
  for (const auto& [cell, elite] : fittest) elites.push_back(*elite);
  std::stable_sort(elites.begin(), elites.end(),
                   [](const auto& a, const auto& b) { return a.fitness() > b.fitness(); });
  return elites;
}

Gradient Archive::GradientAt(int island, Cell cell) const {
  if (settings_.no_gradients()) return Gradient(descriptors_.rank());
  return transitions_.At(descriptors_, islands_[island], cell);
}

proto::ArchiveRecord Archive::Save() const {
  proto::ArchiveRecord record;
  for (const Grid& grid : islands_) {
    for (const auto& [cell, elite] : grid.cells()) *record.add_elites() = elite;
  }
  transitions_.Save(record);
  record.set_arrivals(arrivals_);
  return record;
}

}  // namespace landrace
