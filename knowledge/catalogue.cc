#include "knowledge/catalogue.h"

#include "knowledge/techniques.h"
#include "knowledge/words.h"
#include "knowledge/workload.h"

namespace landrace {
namespace {

template <typename Message>
Message ParsedPart(const std::string& bytes) {
  Message message;
  message.ParseFromString(bytes);
  return message;
}

// Each distinct part of an insight is parsed once, and known by its bytes from then on.
class CatalogueBuilder {
 public:
  void Add(const proto::InsightSkim& insight) {
    Catalogue::Entry entry{.id = insight.id(),
                           .situation = SituationNumber(insight.situation()),
                           .technique = TechniqueNumber(insight.technique()),
                           .bottleneck = insight.bottleneck(),
                           .first_tally = static_cast<int>(catalogue.tallies.size())};
    bool cpu = false;
    for (const auto& evidence : insight.evidence()) {
      const auto [device, is_new] = devices_.try_emplace(evidence.device(), devices_.size());
      if (is_new) catalogue.devices.push_back(ParsedPart<proto::DeviceModel>(device->first));
      cpu = catalogue.devices[device->second].is_cpu();
      catalogue.tallies.push_back({device->second, Tally::Of(evidence)});
    }
    entry.state_text = TextNumber(StateText(insight.bottleneck(), cpu));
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

  int SituationNumber(const std::string& bytes) {
    const auto [known, is_new] = situations_.try_emplace(bytes, situations_.size());
    if (is_new) {
      const auto situation = ParsedPart<proto::WorkloadFacts>(bytes);
      catalogue.situations.push_back(
          {WorkloadId(situation), situation,
           TextNumber(SituationText(situation) + "; " + SituationKeywords(situation))});
      catalogue.situation_by_id[catalogue.situations.back().id] = known->second;
    }
    return known->second;
  }

  // Wordings of one change, and its mixed form, are one technique.
  int TechniqueNumber(const std::string& bytes) {
    const auto [known, is_new] = techniques_.try_emplace(bytes);
    if (!is_new) return known->second;
    auto technique = ParsedPart<proto::Technique>(bytes);
    technique.set_key(PureKey(technique));
    const std::string words = WordsOf(technique, {});
    const auto [same, is_first] =
        keys_.try_emplace(technique.key().empty() ? words : technique.key(), keys_.size());
    if (is_first) {
      const int subject =
          subjects_.try_emplace(technique.subject(), subjects_.size()).first->second;
      // What it replaces is not what it is about.
      catalogue.techniques.push_back(
          {subject, TextNumber(words.substr(0, words.find(", rather than")))});
    }
    return known->second = same->second;
  }

  std::unordered_map<std::string, int> devices_, texts_, situations_, techniques_, keys_, subjects_;
};

absl::Status AddEdited(const Records& records, const Overlay& overlay,
                       const proto::InsightSkim& skim, CatalogueBuilder& builder) {
  LR_ASSIGN_OR_RETURN(auto edited,
                      overlay.Apply(records, ParsedPart<proto::Insight>(skim.SerializeAsString())));
  if (!edited) return absl::OkStatus();
  proto::Technique& technique = *edited->insight.mutable_technique();
  if (const std::string was = WordsOf(technique, edited->insight.situation());
      edited->words != was) {
    technique.clear_key();
    // It is still found by the technique's own name, which a model's wording may lack.
    technique.set_words(was.substr(0, was.find(", rather than")) + "; " + edited->words);
  }
  builder.Add(ParsedPart<proto::InsightSkim>(edited->insight.SerializeAsString()));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Catalogue> Catalogue::Read(const Records& records, const Overlay& overlay) {
  CatalogueBuilder builder;
  LR_RETURN_IF_ERROR(records.ScanAs<proto::InsightSkim>(
      RecordKey(Shelf::kInsights), [&](const proto::InsightSkim& insight) {
        if (overlay.Touches(insight.id())) return AddEdited(records, overlay, insight, builder);
        builder.Add(insight);
        return absl::OkStatus();
      }));
  return std::move(builder.catalogue);
}

}  // namespace landrace
