#include "knowledge/text_vectors.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "archive/content_hash.h"

namespace landrace {
namespace {

// Models differ in how alike they find unrelated texts, so these set the zero for each query.
const std::vector<std::string>& UnrelatedTexts() {
  static const std::vector<std::string> texts = {
      "fold the egg whites into the batter, rather than stirring",
      "renew the certificate of a web server before it expires",
      "parse a configuration file and report its syntax errors",
      "a walk along the coast in autumn, when the weather is mild"};
  return texts;
}

double Cosine(const Embedding& a, const Embedding& b) {
  return a.size() == b.size() ? std::inner_product(a.begin(), a.end(), b.begin(), 0.0) : -1;
}

std::string VectorBytes(const Embedding& vector) {
  return {reinterpret_cast<const char*>(vector.data()), vector.size() * sizeof(float)};
}

Embedding VectorFrom(std::string_view bytes) {
  Embedding vector(bytes.size() / sizeof(float));
  std::memcpy(vector.data(), bytes.data(), vector.size() * sizeof(float));
  return vector;
}

// A server may put another model behind the same name, so one text's vector is compared too.
struct EmbedderMark {
  std::string name;
  Embedding probe;

  static uint64_t ProbeKey() { return ContentHash(UnrelatedTexts()[0]); }

  absl::StatusOr<bool> Made(const Records& records, const proto::KnowledgeStats& stats) const {
    bool same = false;
    LR_RETURN_IF_ERROR(records.Scan(RecordKey(Shelf::kTexts, {ProbeKey()}),
                                    [&](std::string_view /*key*/, std::string_view bytes) {
                                      const Embedding stored = VectorFrom(bytes);
                                      same = stored == probe || Cosine(stored, probe) > 0.98;
                                      return absl::OkStatus();
                                    }));
    return same && stats.embedder() == name;
  }
};

absl::StatusOr<std::unique_ptr<VectorIndex>> OpenTextIndex(const Records& records,
                                                           const EmbedderMark& mark) {
  const int dimensions = static_cast<int>(mark.probe.size());
  LR_ASSIGN_OR_RETURN(const proto::KnowledgeStats stats, records.Stats());
  LR_ASSIGN_OR_RETURN(const bool usable, mark.Made(records, stats));
  if (!usable) return std::make_unique<VectorIndex>(dimensions);
  const std::filesystem::path file = records.folder() / "texts.index";
  std::unique_ptr<VectorIndex> index = VectorIndex::Load(file, stats.texts_digest());
  if (index != nullptr && index->dimensions() == dimensions) return index;
  index = std::make_unique<VectorIndex>(dimensions);
  LR_RETURN_IF_ERROR(
      records.Scan(RecordKey(Shelf::kTexts), [&](std::string_view key, std::string_view bytes) {
        const Embedding vector = VectorFrom(bytes);
        if (std::ssize(vector) == dimensions) index->Add(LastIdOf(key), vector);
        return absl::OkStatus();
      }));
  index->Save(file, stats.texts_digest());
  return index;
}

absl::Status StoreVectors(const std::filesystem::path& folder, const EmbedderMark& mark,
                          const std::vector<std::string>& texts,
                          const std::vector<Embedding>& vectors) {
  LR_ASSIGN_OR_RETURN(const auto records, Records::OpenToWrite(folder, std::chrono::seconds(2)));
  LR_ASSIGN_OR_RETURN(proto::KnowledgeStats stats, records->Stats());
  LR_ASSIGN_OR_RETURN(const bool same_embedder, mark.Made(*records, stats));
  RecordChanges changes;
  const auto put = [&](uint64_t key, const Embedding& vector) {
    const std::string bytes = VectorBytes(vector);
    stats.set_texts_digest(stats.texts_digest() * 31 + key + ContentHash(bytes));
    changes[RecordKey(Shelf::kTexts, {key})] = bytes;
  };
  if (!same_embedder) {
    LR_RETURN_IF_ERROR(
        records->Scan(RecordKey(Shelf::kTexts), [&](std::string_view key, std::string_view) {
          changes[std::string(key)] = std::nullopt;
          return absl::OkStatus();
        }));
    put(EmbedderMark::ProbeKey(), mark.probe);
  }
  for (size_t i = 0; i < texts.size(); ++i) put(ContentHash(texts[i]), vectors[i]);
  stats.set_embedder(mark.name);
  stats.set_embedder_dimensions(static_cast<int>(mark.probe.size()));
  changes[RecordKey(Shelf::kStats)] = stats.SerializeAsString();
  return records->Write(changes);
}

absl::Status SizeChanged(const Embedder& embedder) {
  return absl::UnavailableError("the embedder " + embedder.name() + " changed its vectors' size");
}

}  // namespace

absl::StatusOr<TextVectors> TextVectors::Open(const Records& records, Embedder& embedder,
                                              const std::vector<std::string>& texts) {
  TextVectors opened;
  opened.embedder_ = &embedder;
  LR_ASSIGN_OR_RETURN(opened.unrelated_, embedder.Embed(UnrelatedTexts()));
  const EmbedderMark mark{embedder.name(), opened.unrelated_[0]};
  LR_ASSIGN_OR_RETURN(opened.index_, OpenTextIndex(records, mark));
  std::unordered_set<uint64_t> known(opened.index_->keys().begin(), opened.index_->keys().end());
  std::vector<std::string> missing;
  for (const std::string& text : texts) {
    if (known.insert(opened.keys_.emplace_back(ContentHash(text))).second) missing.push_back(text);
  }
  if (missing.empty()) return opened;
  LR_ASSIGN_OR_RETURN(const std::vector<Embedding> vectors, embedder.Embed(missing));
  if (vectors[0].size() != mark.probe.size()) return SizeChanged(embedder);
  for (size_t i = 0; i < missing.size(); ++i)
    opened.index_->Add(ContentHash(missing[i]), vectors[i]);
  StoreVectors(records.folder(), mark, missing, vectors).IgnoreError();
  return opened;
}

absl::StatusOr<std::vector<double>> TextVectors::Relevance(const std::string& query) const {
  // Of the way from an unrelated text to the query itself.
  constexpr double kLeastLead = 0.25;
  constexpr double kFullLead = 0.6;
  LR_ASSIGN_OR_RETURN(const std::vector<Embedding> asked, embedder_->Embed({query}));
  if (std::ssize(asked[0]) != index_->dimensions()) return SizeChanged(*embedder_);
  double zero = 0;
  for (const Embedding& unrelated : unrelated_) zero = std::max(zero, Cosine(asked[0], unrelated));
  std::vector<double> relevance(keys_.size());
  if (Cosine(asked[0], asked[0]) == 0) return relevance;
  // Between vectors of length 1, the squared distance is twice 1 less the cosine.
  const double at_zero = 2 * (1 - zero);
  std::unordered_map<uint64_t, double> leads;
  for (const auto& hit : index_->Within(asked[0], static_cast<float>(at_zero * (1 - kLeastLead)))) {
    leads[hit.key] = 1 - hit.squared_distance / at_zero;
  }
  for (size_t i = 0; i < keys_.size(); ++i) {
    const auto lead = leads.find(keys_[i]);
    if (lead != leads.end()) relevance[i] = std::min(lead->second / kFullLead, 1.0);
  }
  return relevance;
}

}  // namespace landrace
