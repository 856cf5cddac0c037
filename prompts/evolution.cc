#include "prompts/evolution.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "prompts/device_text.h"
#include "prompts/edits.h"
#include "task/device_code.h"
#include "task/source_text.h"

namespace landrace {
namespace {

constexpr size_t kMostSectionBytes = 2400;
constexpr int kMostSectionEdits = 3;

struct SectionField {
  std::string_view name;
  const std::string& (proto::PromptSections::*text)() const;
  std::string* (proto::PromptSections::*mutable_text)();
};

constexpr std::array<SectionField, 4> kSectionFields = {{
    {"philosophy", &proto::PromptSections::philosophy, &proto::PromptSections::mutable_philosophy},
    {"strategies", &proto::PromptSections::strategies, &proto::PromptSections::mutable_strategies},
    {"pitfalls", &proto::PromptSections::pitfalls, &proto::PromptSections::mutable_pitfalls},
    {"analysis", &proto::PromptSections::analysis, &proto::PromptSections::mutable_analysis},
}};

absl::Status CheckSectionText(std::string_view text) {
  for (const std::string_view whole_line : front::SplitAt(text, '\n')) {
    const std::string_view line = front::Trimmed(whole_line);
    bool structural = line.starts_with('#') || line.starts_with("---") || line.starts_with("===");
    for (const char* sign : {"```", "~~~", "<<<<<", ">>>>>", "IDEA:", "EVOLVE-BLOCK"}) {
      structural |= line.find(sign) != line.npos;
    }
    if (structural) {
      return absl::InvalidArgumentError("it has a heading, a fence or the form of an answer: " +
                                        OneLine(line, 80));
    }
  }
  return absl::OkStatus();
}

absl::Status EditSection(proto::PromptSections& sections, const std::string& name,
                         const TextEdit& edit) {
  const auto* field = std::find_if(kSectionFields.begin(), kSectionFields.end(),
                                   [&](const SectionField& each) { return each.name == name; });
  if (field == kSectionFields.end()) {
    return absl::InvalidArgumentError(fmt::format("'{}' is no section that evolves", name));
  }
  LR_RETURN_IF_ERROR(CheckSectionText(edit.replacement));
  std::string& text = *(sections.*field->mutable_text)();
  LR_ASSIGN_OR_RETURN(std::string edited, ApplyEdit(text + '\n', edit));
  absl::StripAsciiWhitespace(&edited);
  // A user's own text may be over the limit, or have headings.
  if (CheckSectionText(text).ok()) LR_RETURN_IF_ERROR(CheckSectionText(edited));
  if (edited.size() > std::max(kMostSectionBytes, text.size())) {
    return absl::InvalidArgumentError(
        fmt::format("the {} would pass {} characters", name, kMostSectionBytes));
  }
  text = std::move(edited);
  return absl::OkStatus();
}

std::string LineageText(const PromptPool& pool) {
  constexpr size_t kMostRounds = 6;
  std::string text;
  const auto& rounds = pool.rounds();
  for (size_t k = rounds.size() - std::min(rounds.size(), kMostRounds); k < rounds.size(); ++k) {
    const proto::EvolvedPrompt* prompt = pool.Find(rounds[k].prompt().id());
    if (prompt == nullptr) {
      text += fmt::format("- Refused: {}\n", OneLine(rounds[k].refusal(), 200));
      continue;
    }
    const proto::PromptScore& score = prompt->score();
    text += fmt::format("- Prompt {}, from {}: {} ({} kernels, {} failed, total score {:+.2f})\n",
                        prompt->id(), prompt->parent(), OneLine(prompt->summary(), 300),
                        score.children(), score.failures(), score.gain());
  }
  return text.empty() ? "There were none." : text.substr(0, text.size() - 1);
}

}  // namespace

proto::PromptSections FirstSections(const PromptTexts& texts) {
  proto::PromptSections sections;
  for (const SectionField& field : kSectionFields) {
    *(sections.*field.mutable_text)() = texts.Fill(field.name);
  }
  return sections;
}

absl::Status CheckSections(const proto::PromptSections& sections) {
  for (const SectionField& field : kSectionFields) {
    const std::string& text = (sections.*field.text)();
    LR_RETURN_IF_ERROR(CheckSectionText(text));
    if (text.size() > kMostSectionBytes) return absl::InvalidArgumentError("a section is too long");
  }
  return absl::OkStatus();
}

ChatPrompt BuildMetaPrompt(const PromptPool& pool, const proto::EvolvedPrompt& parent,
                           const std::vector<ForeignKernel>& leaders, const proto::Device& device,
                           const PromptTexts& texts, int tokens) {
  ChatPrompt prompt{.system = texts.Fill("evolve", {{"limit", std::to_string(kMostSectionBytes)}}),
                    .stable = DeviceInPrompt(device),
                    .varying = fmt::format("# Prompt {}, which you are to improve", parent.id())};
  for (const SectionField& field : kSectionFields) {
    const std::string& text = (parent.sections().*field.text)();
    prompt.varying +=
        fmt::format("\n\n## {} ({} characters)\n\n{}", field.name, text.size(), Fenced(text));
  }
  prompt.varying += "\n\n# Earlier rounds\n\n" + LineageText(pool) + "\n\n# The latest kernels\n\n";
  int room = tokens - EstimateTokens(prompt.system + prompt.stable + prompt.varying) - 3;
  std::string results;
  for (auto child = pool.recent().rbegin(); child != pool.recent().rend(); ++child) {
    const std::string line = fmt::format("- Prompt {}, score {:+.2f}. {}\n", child->prompt(),
                                         child->gain(), OneLine(child->account(), 900));
    if (EstimateTokens(line) > room) break;
    room -= EstimateTokens(line);
    results.insert(0, line);
  }
  prompt.varying += results;
  for (const ForeignKernel& leader : leaders) {
    const std::string part =
        fmt::format("\n# The fastest kernel of {}\n\n{}\n", OneLine(leader.about, 100),
                    Fenced(leader.source, FenceLanguage(device.target())));
    if (EstimateTokens(part) > room) continue;
    room -= EstimateTokens(part);
    prompt.varying += part;
  }
  return prompt;
}

absl::StatusOr<proto::EvolvedPrompt> EvolvePrompt(const proto::EvolvedPrompt& parent,
                                                  std::string_view reply) {
  const std::string text = NormalizedReply(reply);
  proto::EvolvedPrompt child;
  child.set_parent(parent.id());
  child.set_origin(proto::EvolvedPrompt::ORIGIN_EVOLVED);
  *child.mutable_sections() = parent.sections();
  absl::Status refusal;
  std::string section;
  int edits = 0;
  const std::vector<std::string_view> lines = front::SplitAt(text, '\n');
  for (size_t at = 0; at < lines.size() && edits < kMostSectionEdits; ++at) {
    if (const auto summary = AfterLabel(lines[at], "SUMMARY")) {
      child.set_summary(OneLine(*summary, 400));
    } else if (const auto name = AfterLabel(lines[at], "SECTION")) {
      const std::string_view word = name->substr(name->starts_with('`') ? 1 : 0);
      section = absl::AsciiStrToLower(std::string(device_code::LeadingWord(word)));
    } else if (StartsEdit(lines[at])) {
      LR_ASSIGN_OR_RETURN(const TextEdit edit, ReadEdit(lines, at));
      refusal.Update(EditSection(*child.mutable_sections(), section, edit));
      ++edits;
    }
  }
  if (child.sections().SerializeAsString() != parent.sections().SerializeAsString()) return child;
  return refusal.ok() ? absl::InvalidArgumentError("the answer changes nothing") : refusal;
}

}  // namespace landrace
