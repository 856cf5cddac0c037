#include "knowledge/vector_index.h"

#include <faiss/IndexFlat.h>
#include <faiss/impl/AuxIndexStructures.h>
#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "archive/content_hash.h"
#include "knowledge/workload.h"

// Declared here, as clang-tidy does not find GCC's omp.h.
extern "C" void omp_set_num_threads(int threads);

namespace landrace {
namespace {

constexpr size_t kChecksumBytes = 16;

std::string ChecksumOf(std::string_view bytes) {
  return fmt::format("{:016x}", ContentHash(bytes));
}

}  // namespace

VectorIndex::VectorIndex(int dimensions)
    : index_(std::make_unique<faiss::IndexFlat>(dimensions, faiss::METRIC_L2)) {}

VectorIndex::~VectorIndex() = default;

int VectorIndex::dimensions() const { return index_->d; }

void VectorIndex::Add(uint64_t key, std::span<const float> vector) {
  index_->add(1, vector.data());
  keys_.push_back(key);
}

std::vector<VectorIndex::Hit> VectorIndex::Within(std::span<const float> vector,
                                                  float squared_distance) const {
  if (keys_.empty()) return {};
  omp_set_num_threads(1);  // Others would have nothing to do for one query, and would spin.
  faiss::RangeSearchResult found(1);
  index_->range_search(1, vector.data(), squared_distance, &found);
  std::vector<Hit> hits;
  for (size_t i = 0; i < found.lims[1]; ++i) {
    hits.push_back({keys_[found.labels[i]], found.distances[i]});
  }
  std::sort(hits.begin(), hits.end(), [](const Hit& a, const Hit& b) {
    return std::tie(a.squared_distance, a.key) < std::tie(b.squared_distance, b.key);
  });
  return hits;
}

std::unique_ptr<VectorIndex> VectorIndex::Load(const std::filesystem::path& file, uint64_t digest) {
  const std::string bytes = FileContents(file).value_or("");
  if (bytes.size() < kChecksumBytes) return nullptr;
  const std::string_view body = std::string_view(bytes).substr(kChecksumBytes);
  proto::IndexFile saved;
  if (!bytes.starts_with(ChecksumOf(body)) ||
      !saved.ParseFromArray(body.data(), static_cast<int>(body.size())) ||
      saved.digest() != digest || saved.dimensions() < 1 ||
      saved.vectors_size() != int64_t{saved.keys_size()} * saved.dimensions()) {
    return nullptr;
  }
  auto index = std::make_unique<VectorIndex>(saved.dimensions());
  index->keys_.assign(saved.keys().begin(), saved.keys().end());
  if (!index->keys_.empty()) index->index_->add(saved.keys_size(), saved.vectors().data());
  return index;
}

void VectorIndex::Save(const std::filesystem::path& file, uint64_t digest) const {
  proto::IndexFile saved;
  saved.set_digest(digest);
  saved.set_dimensions(dimensions());
  saved.mutable_keys()->Add(keys_.begin(), keys_.end());
  saved.mutable_vectors()->Add(index_->get_xb(), index_->get_xb() + keys_.size() * dimensions());
  const std::string body = saved.SerializeAsString();
  WriteAtomically(file, ChecksumOf(body) + body).IgnoreError();
}

absl::StatusOr<std::unique_ptr<VectorIndex>> OpenWorkloadIndex(const Records& records) {
  LR_ASSIGN_OR_RETURN(const proto::KnowledgeStats stats, records.Stats());
  const uint64_t digest = stats.workloads_digest() + kWorkloadVectorVersion;
  const std::filesystem::path file = records.folder() / "workloads.index";
  const int dimensions = static_cast<int>(WorkloadVector({}).size());
  std::unique_ptr<VectorIndex> index = VectorIndex::Load(file, digest);
  if (index != nullptr && index->dimensions() == dimensions) return index;
  index = std::make_unique<VectorIndex>(dimensions);
  LR_RETURN_IF_ERROR(records.ScanAs<proto::WorkloadFacts>(
      RecordKey(Shelf::kWorkloads), [&](const proto::WorkloadFacts& workload) {
        index->Add(WorkloadId(workload), WorkloadVector(workload));
        return absl::OkStatus();
      }));
  if (!index->keys().empty()) index->Save(file, digest);
  return index;
}

}  // namespace landrace
