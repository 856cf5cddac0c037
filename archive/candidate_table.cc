#include "archive/candidate_table.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "archive/fitness.h"

namespace landrace {
namespace {

constexpr int kPageSize = 64;
static_assert(std::is_trivially_copyable_v<CandidateRow> && sizeof(CandidateRow) == 56);

int PageOf(int64_t id) { return static_cast<int>((id - 1) / kPageSize); }

}  // namespace

CandidateRow RowOf(const proto::Candidate& candidate, std::optional<Cell> cell) {
  const bool timed = candidate.has_search();
  return {.source_hash = candidate.source_hash(),
          .binary_hash = candidate.features().binary_hash(),
          .verdict_event = candidate.verdict_event(),
          .fitness = timed ? Fitness(candidate.search()) : 0,
          .noise = timed ? Noise(candidate.search().timing()) : 0,
          .cell = cell.value_or(-1),
          .island = candidate.island(),
          .verdict = candidate.verdict(),
          .all_families = candidate.all_families(),
          .revisited = candidate.has_confirmation() || candidate.counters_event() != 0,
          .carried = candidate.carried(),
          .present = true};
}

struct CandidateTable::Contents {
  // The serialised candidates of one page, end to end.
  struct PackedPage {
    std::string bytes;
    std::vector<uint32_t> ends;

    std::string_view At(size_t slot) const {
      const uint32_t start = slot == 0 ? 0 : ends[slot - 1];
      return std::string_view(bytes).substr(start, ends[slot] - start);
    }
  };

  // The indexes that have an entry for most candidates.
  struct Ranks {
    using Rank = std::pair<double, int64_t>;  // Minus the fitness, and the id.

    absl::btree_set<Rank> ranking, leaders;
  };
  struct Lookups {
    void AddBinary(int64_t id, const CandidateRow& row, bool was_correct);

    absl::flat_hash_set<uint64_t> sources;
    absl::flat_hash_map<uint64_t, uint64_t> wrong_since;
    // For each binary, a chain through the candidates that were correct with it.
    absl::flat_hash_map<uint64_t, int32_t> last_twin;
    std::vector<int32_t> earlier_twin;
  };

  Contents() = default;
  // It unpacks only what the pages lack, and makes its own indexes, on the thread that uses it.
  Contents(const Contents& other);

  // Made when they are first needed: in one go, that is much quicker than a loaded row at a time.
  Ranks& ranks();
  Lookups& lookups();
  void Count(int64_t id, const CandidateRow& row);
  void Replace(int64_t id, const CandidateRow& row);
  void PackEdits();

  std::vector<CandidateRow> rows;
  std::vector<std::shared_ptr<const PackedPage>> pages;  // Copies of the table share them.
  std::unordered_map<int64_t, proto::Candidate> unpacked;
  std::set<int64_t> edited;  // Newer than their pages.
  std::set<int> changed_pages;

  std::set<int64_t> unanswered, revisited;
  int64_t carried = 0;
  std::optional<Ranks> made_ranks;
  std::optional<Lookups> made_lookups;
};

CandidateTable::Contents::Contents(const Contents& other)
    : rows(other.rows),
      pages(other.pages),
      edited(other.edited),
      changed_pages(other.changed_pages),
      unanswered(other.unanswered),
      revisited(other.revisited),
      carried(other.carried) {
  for (const int64_t id : edited) unpacked.emplace(id, other.unpacked.at(id));
}

void CandidateTable::Contents::Lookups::AddBinary(int64_t id, const CandidateRow& row,
                                                  bool was_correct) {
  if (row.binary_hash == 0) return;
  if (row.verdict == proto::VERDICT_WRONG) {
    uint64_t& first = wrong_since.try_emplace(row.binary_hash, row.verdict_event).first->second;
    first = std::min(first, row.verdict_event);
  } else if (row.verdict == proto::VERDICT_CORRECT && !was_correct) {
    earlier_twin.resize(std::max<size_t>(earlier_twin.size(), id));
    earlier_twin[id - 1] = std::exchange(last_twin[row.binary_hash], static_cast<int32_t>(id));
  }
}

CandidateTable::Contents::Lookups& CandidateTable::Contents::lookups() {
  if (made_lookups) return *made_lookups;
  Lookups& made = made_lookups.emplace();
  made.sources.reserve(rows.size());
  made.last_twin.reserve(rows.size());
  for (int64_t id = 1; id <= std::ssize(rows); ++id) {
    const CandidateRow& row = rows[id - 1];
    if (row.present) made.sources.insert(row.source_hash);
    made.AddBinary(id, row, /*was_correct=*/false);
  }
  return made;
}

CandidateTable::Contents::Ranks& CandidateTable::Contents::ranks() {
  if (made_ranks) return *made_ranks;
  Ranks& made = made_ranks.emplace();
  std::vector<Ranks::Rank> order;
  order.reserve(rows.size());
  for (int64_t id = 1; id <= std::ssize(rows); ++id) {
    if (rows[id - 1].fitness > 0) order.emplace_back(-rows[id - 1].fitness, id);
  }
  std::sort(order.begin(), order.end());
  made.ranking.insert(order.begin(), order.end());
  std::erase_if(order, [&](const auto& rank) { return !rows[rank.second - 1].all_families; });
  made.leaders.insert(order.begin(), order.end());
  return made;
}

void CandidateTable::Contents::Count(int64_t id, const CandidateRow& row) {
  if (row.verdict == proto::VERDICT_UNSPECIFIED) unanswered.insert(id);
  if (row.revisited) revisited.insert(id);
  if (row.carried) ++carried;
}

void CandidateTable::Contents::Replace(int64_t id, const CandidateRow& row) {
  Lookups& by = lookups();
  auto& [ranking, leaders] = ranks();
  const CandidateRow before = std::exchange(rows[id - 1], row);
  unanswered.erase(id);
  revisited.erase(id);
  if (before.carried) --carried;
  Count(id, row);
  if (!before.present) by.sources.insert(row.source_hash);
  if (before.fitness > 0) {
    ranking.erase({-before.fitness, id});
    leaders.erase({-before.fitness, id});
  }
  if (row.fitness > 0) ranking.emplace(-row.fitness, id);
  if (row.fitness > 0 && row.all_families) leaders.emplace(-row.fitness, id);
  by.AddBinary(id, row, before.verdict == proto::VERDICT_CORRECT);
}

void CandidateTable::Contents::PackEdits() {
  while (!edited.empty()) {
    const int number = PageOf(*edited.begin());
    const int64_t first = int64_t{number} * kPageSize + 1;
    auto page = std::make_shared<PackedPage>();
    for (int64_t id = first; id < first + kPageSize && id <= std::ssize(rows); ++id) {
      if (edited.erase(id) > 0) {
        unpacked.at(id).AppendToString(&page->bytes);
      } else {
        page->bytes += pages[number]->At(id - first);
      }
      page->ends.push_back(static_cast<uint32_t>(page->bytes.size()));
    }
    page->bytes.shrink_to_fit();
    pages[number] = std::move(page);
  }
}

CandidateTable::CandidateTable() : contents_(std::make_unique<Contents>()) {}
CandidateTable::CandidateTable(const CandidateTable& other)
    : contents_(std::make_unique<Contents>(*other.contents_)) {}
CandidateTable::CandidateTable(CandidateTable&& other) noexcept = default;
CandidateTable::~CandidateTable() = default;

CandidateTable& CandidateTable::operator=(CandidateTable other) noexcept {
  contents_ = std::move(other.contents_);
  return *this;
}

const std::vector<CandidateRow>& CandidateTable::rows() const { return contents_->rows; }
const std::set<int64_t>& CandidateTable::unanswered() const { return contents_->unanswered; }
const std::set<int64_t>& CandidateTable::revisited() const { return contents_->revisited; }
int64_t CandidateTable::carried() const { return contents_->carried; }
size_t CandidateTable::unpacked() const { return contents_->unpacked.size(); }

const proto::Candidate& CandidateTable::Peek(int64_t id, proto::Candidate& scratch) const {
  const auto found = contents_->unpacked.find(id);
  if (found != contents_->unpacked.end()) return found->second;
  if (scratch.id() != id) {
    const std::string_view bytes = contents_->pages[PageOf(id)]->At((id - 1) % kPageSize);
    scratch.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  }
  return scratch;
}

const proto::Candidate* CandidateTable::Find(int64_t id) const {
  if (id < 1 || id > size()) return nullptr;
  const auto found = contents_->unpacked.find(id);
  if (found != contents_->unpacked.end()) return &found->second;
  proto::Candidate candidate;
  Peek(id, candidate);
  return &contents_->unpacked.emplace(id, std::move(candidate)).first->second;
}

proto::Candidate& CandidateTable::Edit(int64_t id) {
  Contents& table = *contents_;
  if (id > size()) {
    table.rows.emplace_back();
    table.pages.resize(PageOf(id) + 1);
  } else {
    Find(id);
  }
  table.edited.insert(id);
  table.changed_pages.insert(PageOf(id));
  return table.unpacked[id];
}

void CandidateTable::Reindex(const proto::Candidate& candidate, std::optional<Cell> cell) {
  contents_->changed_pages.insert(PageOf(candidate.id()));
  contents_->Replace(candidate.id(), RowOf(candidate, cell));
}

bool CandidateTable::HasSource(uint64_t source_hash) const {
  return contents_->lookups().sources.contains(source_hash);
}

void CandidateTable::Rank(const std::function<bool(int64_t id)>& visit) const {
  for (const auto& [order, id] : contents_->ranks().ranking) {
    if (!visit(id)) return;
  }
}

int64_t CandidateTable::Leader() const {
  const auto& leaders = contents_->ranks().leaders;
  return leaders.empty() ? 0 : leaders.begin()->second;
}

uint64_t CandidateTable::WrongSince(uint64_t binary_hash) const {
  const auto& wrong_since = contents_->lookups().wrong_since;
  const auto found = wrong_since.find(binary_hash);
  return found == wrong_since.end() ? 0 : found->second;
}

std::vector<int64_t> CandidateTable::TakeTwins(uint64_t binary_hash) {
  std::vector<int64_t> twins;
  Contents::Lookups& by = contents_->lookups();
  const auto last = by.last_twin.extract(binary_hash);
  for (int64_t id = last.empty() ? 0 : last.mapped(); id != 0; id = by.earlier_twin[id - 1]) {
    twins.push_back(id);
  }
  std::sort(twins.begin(), twins.end());
  return twins;
}

void CandidateTable::Pack(const std::set<int64_t>& keep) {
  contents_->PackEdits();
  std::erase_if(contents_->unpacked, [&](const auto& entry) {
    const int64_t id = entry.first;
    return !keep.contains(id) && !unanswered().contains(id) && !revisited().contains(id);
  });
}

std::vector<proto::CandidatePage> CandidateTable::TakeChangedPages() {
  contents_->PackEdits();
  std::vector<proto::CandidatePage> pages;
  for (const int number : std::exchange(contents_->changed_pages, {})) {
    const Contents::PackedPage& packed = *contents_->pages[number];
    proto::CandidatePage& page = pages.emplace_back();
    page.set_number(number);
    page.set_rows(reinterpret_cast<const char*>(&rows()[size_t{kPageSize} * number]),
                  packed.ends.size() * sizeof(CandidateRow));
    page.set_candidates(packed.bytes);
    page.mutable_ends()->Add(packed.ends.begin(), packed.ends.end());
  }
  return pages;
}

absl::Status CandidateTable::LoadPage(proto::CandidatePage page) {
  const size_t count = page.ends().size();
  if (int64_t{page.number()} * kPageSize != size() || count == 0 || count > kPageSize ||
      page.rows().size() != count * sizeof(CandidateRow) ||
      !std::is_sorted(page.ends().begin(), page.ends().end()) ||
      *page.ends().rbegin() != page.candidates().size()) {
    return absl::DataLossError("a page of candidates is missing or damaged");
  }
  Contents& table = *contents_;
  table.made_ranks.reset();
  table.made_lookups.reset();
  auto packed = std::make_shared<Contents::PackedPage>();
  packed->bytes = std::move(*page.mutable_candidates());
  packed->ends.assign(page.ends().begin(), page.ends().end());
  table.pages.push_back(std::move(packed));
  for (size_t slot = 0; slot < count; ++slot) {
    CandidateRow row;
    std::memcpy(&row, page.rows().data() + slot * sizeof(row), sizeof(row));
    table.rows.push_back(row);
    table.Count(size(), row);
    if (row.revisited) Find(size());
  }
  return absl::OkStatus();
}

}  // namespace landrace
