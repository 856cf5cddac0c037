#include "knowledge/ideas.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <tuple>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "archive/content_hash.h"
#include "knowledge/techniques.h"
#include "knowledge/words.h"
#include "prompts/texts.h"

namespace landrace {
namespace {

constexpr std::string_view kIdeasText =
#include "knowledge/ideas.txt.inc"
    ;

struct KnownIdea {
  std::string name, advice, noun;
  std::vector<std::string> phrases, code;
};

std::vector<std::string> TrimmedParts(const std::string& text, char separator) {
  std::vector<std::string> parts = absl::StrSplit(text, separator, absl::SkipWhitespace());
  for (std::string& part : parts) absl::StripAsciiWhitespace(&part);
  return parts;
}

std::vector<KnownIdea> ReadKnownIdeas() {
  std::vector<KnownIdea> ideas;
  const std::vector<std::string> entries = absl::StrSplit(std::string(kIdeasText), "\n\n");
  for (const std::string& entry : entries) {
    if (entry.starts_with('#')) continue;
    std::vector<std::string> lines = TrimmedParts(entry, '\n');
    lines.resize(4);
    const size_t colon = lines[0].find(':');
    ideas.push_back({lines[0].substr(0, colon), lines[0].substr(colon + 2), lines[1],
                     TrimmedParts(lines[2], ','), TrimmedParts(lines[3], ',')});
  }
  return ideas;
}

// In lower case, with one space before each word.
std::string SpacedWords(std::string_view text) {
  std::string words = " ";
  for (const unsigned char c : text) {
    if (std::isalnum(c) != 0) {
      words += static_cast<char>(std::tolower(c));
    } else if (words.back() != ' ') {
      words += ' ';
    }
  }
  return words;
}

// Whether the few words before `at` say that what follows goes away.
bool IsTakenOut(const std::string& words, size_t at) {
  constexpr size_t kReach = 32;
  const std::string lead = words.substr(at - std::min(at, kReach), std::min(at, kReach) + 1);
  for (const char* sign : {" remov", " drop", " without ", " no ", " instead of ", " rather than ",
                           " replace ", " eliminat", " skip"}) {
    const size_t found = lead.rfind(sign);
    if (found == std::string::npos) continue;
    const std::string since = lead.substr(found + 1);
    const auto has = [&](const char* word) { return since.find(word) != std::string::npos; };
    if (!has(" with ") && !has(" by ") && !has(" and ") && !has(" use ")) return true;
  }
  return false;
}

// Without comments, and without lines such as a lone brace.
std::vector<std::string> CodeLines(std::string_view source) {
  std::vector<std::string> lines = TrimmedParts(std::string(source), '\n');
  for (std::string& line : lines) {
    line.resize(std::min(line.size(), line.find("//")));
    absl::StripAsciiWhitespace(&line);
  }
  std::erase_if(lines, [](const std::string& line) {
    return line.size() < 4 || line.starts_with("/*") || line.starts_with("* ");
  });
  return lines;
}

std::vector<std::string> LinesOnlyIn(std::string_view source, std::string_view other) {
  std::map<std::string, int> shared;
  for (const std::string& line : CodeLines(other)) ++shared[line];
  std::vector<std::string> lines;
  for (const std::string& line : CodeLines(source)) {
    if (shared[line]-- <= 0) lines.push_back(line);
  }
  return lines;
}

bool Shows(const std::string& line, const KnownIdea& idea) {
  return std::any_of(idea.code.begin(), idea.code.end(),
                     [&](const std::string& sign) { return line.find(sign) != std::string::npos; });
}

int64_t LinesShowing(const std::vector<std::string>& lines, const KnownIdea& idea) {
  return std::count_if(lines.begin(), lines.end(),
                       [&](const std::string& line) { return Shows(line, idea); });
}

struct IdeaMention {
  const KnownIdea* idea = nullptr;
  bool taken_out = false;
  size_t at = 0;  // In the idea's words; npos if only the code shows it.
};

// What the words name and the code bears out, the chief one first. An idea also speaks of what was
// there already, and an author's word alone does not make a kernel vectorised.
std::vector<IdeaMention> MentionsIn(std::string_view idea, const std::vector<std::string>& removed,
                                    const std::vector<std::string>& added) {
  static const std::vector<KnownIdea> known = ReadKnownIdeas();
  const std::string words = SpacedWords(idea);
  std::vector<IdeaMention> mentions;
  for (const KnownIdea& entry : known) {
    size_t at = std::string::npos;
    for (const std::string& phrase : entry.phrases) at = std::min(at, words.find(" " + phrase));
    const int64_t gone = LinesShowing(removed, entry);
    const int64_t come = LinesShowing(added, entry);
    if (at == std::string::npos) {
      if (words.size() == 1 && come > 0 && gone == 0) mentions.push_back({&entry, false, at});
    } else if (entry.code.empty()) {
      if (entry.noun == "-" || !IsTakenOut(words, at)) mentions.push_back({&entry, false, at});
    } else if (come > 0 && !IsTakenOut(words, at)) {
      mentions.push_back({&entry, false, at});
    } else if (gone > 0 && come == 0) {
      mentions.push_back({&entry, true, at});
    }
  }
  std::stable_sort(mentions.begin(), mentions.end(), [](const auto& a, const auto& b) {
    return std::tie(a.taken_out, a.at) < std::tie(b.taken_out, b.at);
  });
  return mentions;
}

// From the first line that shows the technique, if one does.
std::string Excerpt(const std::vector<std::string>& lines, const KnownIdea* idea) {
  constexpr int kMostLines = 5;
  constexpr size_t kLongestLine = 120;
  auto next = std::find_if(lines.begin(), lines.end(),
                           [&](const auto& line) { return idea != nullptr && Shows(line, *idea); });
  if (next == lines.end()) next = lines.begin();
  std::vector<std::string> shown;
  for (; next != lines.end() && shown.size() < kMostLines; ++next) {
    shown.push_back(OneLine(*next, kLongestLine));
  }
  if (shown.size() < lines.size()) {
    shown.push_back(fmt::format("(and {} more)", lines.size() - shown.size()));
  }
  return shown.empty() ? "(no lines)" : fmt::format("{}", fmt::join(shown, "\n"));
}

}  // namespace

void DescribeIdea(std::string_view idea, std::string_view before, std::string_view after,
                  bool afresh, proto::Attempt& attempt) {
  constexpr size_t kLongestIdea = 240;
  const std::vector<std::string> removed = LinesOnlyIn(before, after);
  const std::vector<std::string> added = LinesOnlyIn(after, before);
  const std::vector<IdeaMention> mentions = MentionsIn(idea, removed, added);
  const KnownIdea* chief = mentions.empty() ? nullptr : mentions[0].idea;
  attempt.set_idea(OneLine(idea, kLongestIdea));
  attempt.set_before(Excerpt(removed, chief));
  attempt.set_after(Excerpt(added, chief));

  proto::Technique& technique = *attempt.mutable_technique();
  const std::vector<std::string> terms = TermsOf(attempt.idea());
  if (chief != nullptr) {
    const bool taken_out = mentions[0].taken_out;
    technique.set_words(taken_out ? "do without " + chief->noun : chief->advice);
    technique.set_key(fmt::format("idea={}{}", taken_out ? "-" : "", chief->name));
    technique.set_subject("idea " + chief->name);
  } else if (!terms.empty()) {
    technique.set_words(attempt.idea());
    technique.set_key(
        fmt::format("idea={:016x}", ContentHash(fmt::format("{}", fmt::join(terms, " ")))));
    technique.set_subject("idea " + technique.key());
  } else {
    technique.set_words("rewrite the kernel");
    return;
  }
  if (afresh || mentions.size() > 1) MarkAsMixed(technique);
}

}  // namespace landrace
