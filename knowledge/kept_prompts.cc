#include "knowledge/kept_prompts.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "archive/content_hash.h"

namespace landrace {
namespace {

proto::PromptSections SectionsOfKept(const proto::KeptPrompt& prompt) {
  proto::PromptSections sections;
  for (const auto& section : prompt.sections()) {
    const auto* field = proto::PromptSections::descriptor()->FindFieldByName(section.first);
    if (field != nullptr) sections.GetReflection()->SetString(&sections, field, section.second);
  }
  return sections;
}

struct PromptStanding {
  proto::EvolvedPrompt prompt;
  double lead = 0;  // Over its rivals, summed over its children.

  // As if a few more children had had no lead.
  double merit() const { return lead / static_cast<double>(prompt.prior().children() + 4); }
};

}  // namespace

std::vector<proto::KeptPrompt> PromptsToKeep(const std::vector<proto::EvolvedPrompt>& pool,
                                             const std::string& run,
                                             const proto::DeviceModel& device) {
  int64_t children = 0;
  double gain = 0;
  for (const proto::EvolvedPrompt& prompt : pool) {
    children += prompt.score().children();
    gain += prompt.score().gain();
  }
  std::vector<proto::KeptPrompt> kept;
  for (const proto::EvolvedPrompt& prompt : pool) {
    const proto::PromptScore& score = prompt.score();
    if (prompt.origin() == proto::EvolvedPrompt::ORIGIN_TEXTS || score.children() == 0) continue;
    proto::KeptPrompt& record = kept.emplace_back();
    record.set_id(ContentHash(run + prompt.sections().SerializeAsString()));
    record.set_revision(children);
    record.mutable_origin()->set_run(run);
    *record.mutable_device() = device;
    const auto* fields = proto::PromptSections::descriptor();
    for (int i = 0; i < fields->field_count(); ++i) {
      (*record.mutable_sections())[fields->field(i)->name()] =
          prompt.sections().GetReflection()->GetString(prompt.sections(), fields->field(i));
    }
    record.set_summary(prompt.summary());
    record.set_children(score.children());
    record.set_failures(score.failures());
    record.set_gain(score.gain());
    record.set_rival_children(children - score.children());
    record.set_rival_gain(gain - score.gain());
  }
  return kept;
}

// Gains differ more between tasks than between prompts, so each is judged within its own run.
absl::StatusOr<std::vector<proto::EvolvedPrompt>> PromptsToOffer(const Records& records,
                                                                 const proto::DeviceModel& device) {
  constexpr size_t kMostOffered = 4;
  std::map<uint64_t, PromptStanding> standings;
  LR_RETURN_IF_ERROR(records.ScanAs<proto::KeptPrompt>(
      RecordKey(Shelf::kPrompts), [&](const proto::KeptPrompt& kept) {
        if (kept.device().target() != device.target() || kept.device().is_cpu() != device.is_cpu())
          return absl::OkStatus();
        const proto::PromptSections sections = SectionsOfKept(kept);
        PromptStanding& standing = standings[ContentHash(sections.SerializeAsString())];
        *standing.prompt.mutable_sections() = sections;
        standing.prompt.set_origin(proto::EvolvedPrompt::ORIGIN_KNOWLEDGE);
        if (standing.prompt.summary().empty()) standing.prompt.set_summary(kept.summary());
        proto::PromptScore& prior = *standing.prompt.mutable_prior();
        prior.set_children(prior.children() + kept.children());
        prior.set_failures(prior.failures() + kept.failures());
        prior.set_gain(prior.gain() + kept.gain());
        if (kept.rival_children() == 0) return absl::OkStatus();
        standing.lead += kept.gain() - kept.rival_gain() * static_cast<double>(kept.children()) /
                                           static_cast<double>(kept.rival_children());
        return absl::OkStatus();
      }));
  std::vector<const PromptStanding*> good;
  for (const auto& [hash, standing] : standings) {
    if (standing.lead > 0) good.push_back(&standing);
  }
  std::stable_sort(good.begin(), good.end(),
                   [](const auto* a, const auto* b) { return a->merit() > b->merit(); });
  good.resize(std::min(good.size(), kMostOffered));
  std::vector<proto::EvolvedPrompt> offered;
  for (const PromptStanding* standing : good) offered.push_back(standing->prompt);
  return offered;
}

const char* FaultOfPrompt(const proto::KeptPrompt& prompt) {
  constexpr size_t kLongestSection = 64 << 10;
  constexpr int64_t kMostChildren = int64_t{1} << 32;
  constexpr double kLargestSum = 1e12;
  if (prompt.sections().empty()) return "it has no sections";
  for (const auto& section : prompt.sections()) {
    if (proto::PromptSections::descriptor()->FindFieldByName(section.first) == nullptr) {
      return "one of its sections is unknown";
    }
    if (section.second.size() > kLongestSection) return "one of its sections is too long";
  }
  const bool sound = prompt.children() > 0 && prompt.children() < kMostChildren &&
                     prompt.failures() >= 0 && prompt.failures() <= prompt.children() &&
                     prompt.rival_children() >= 0 && prompt.rival_children() < kMostChildren &&
                     std::abs(prompt.gain()) < kLargestSum &&
                     std::abs(prompt.rival_gain()) < kLargestSum;
  return sound ? nullptr : "its score is out of range";
}

}  // namespace landrace
