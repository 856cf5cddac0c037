#include "knowledge/catalogue.h"

#include "knowledge/words.h"
#include "knowledge/workload.h"

namespace landrace {
namespace {

class CatalogueBuilder {
 public:
  void Add(const proto::Insight& insight) {
    Catalogue::Entry entry{.id = insight.id(),
                           .situation = SituationNumber(insight.situation()),
                           .technique = TechniqueNumber(insight.technique()),
                           .state_text = TextNumber(StateText(insight)),
                           .bottleneck = insight.bottleneck(),
                           .first_tally = static_cast<int>(catalogue.tallies.size())};
    for (const proto::Evidence& evidence : insight.evidence()) {
      const auto [device, is_new] = devices_.try_emplace(evidence.device().name(), devices_.size());
      if (is_new) catalogue.devices.push_back(device->first);
      catalogue.tallies.push_back({device->second, Tally::Of(evidence)});
    }
    entry.end_tally = static_cast<int>(catalogue.tallies.size());
    catalogue.entries.push_back(entry);
  }

  Catalogue catalogue;

 private:
  int TextNumber(const std::string& text) {
    const auto [known, is_new] = texts_.try_emplace(text, texts_.size());
    if (is_new) {
      catalogue.texts.push_back(text);
      for (const std::string& term : TermsOf(text)) {
        catalogue.texts_by_term[term].push_back(known->second);
      }
    }
    return known->second;
  }

  int SituationNumber(const proto::WorkloadFacts& situation) {
    const auto [known, is_new] =
        catalogue.situation_by_id.try_emplace(WorkloadId(situation), catalogue.situations.size());
    if (is_new) {
      catalogue.situations.push_back(
          {known->first, situation.dtype(),
           TextNumber(SituationText(situation) + "; " + SituationKeywords(situation))});
    }
    return known->second;
  }

  int TechniqueNumber(const proto::Technique& technique) {
    const auto [known, is_new] = techniques_.try_emplace(technique.key(), techniques_.size());
    if (is_new) {
      const int subject =
          subjects_.try_emplace(technique.subject(), subjects_.size()).first->second;
      // What it replaces is not what it is about.
      const std::string& words = technique.words();
      catalogue.techniques.push_back(
          {subject, TextNumber(words.substr(0, words.find(", rather than")))});
    }
    return known->second;
  }

  std::unordered_map<std::string, int> devices_, texts_, techniques_, subjects_;
};

}  // namespace

absl::StatusOr<Catalogue> Catalogue::Read(const Records& records) {
  CatalogueBuilder builder;
  LR_RETURN_IF_ERROR(records.ScanAs<proto::Insight>(RecordKey(Shelf::kInsights),
                                                    [&](const proto::Insight& insight) {
                                                      builder.Add(insight);
                                                      return absl::OkStatus();
                                                    }));
  return std::move(builder.catalogue);
}

}  // namespace landrace
