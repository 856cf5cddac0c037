#include "prompts/edits.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "absl/strings/ascii.h"
#include "prompts/texts.h"
#include "task/source_text.h"

namespace landrace {
namespace {

using front::SplitAt;
using front::Trimmed;

constexpr size_t kNowhere = std::string::npos;

struct TextSpan {
  size_t begin = 0;
  size_t end = 0;
};

// Five or more of `sign`, and then `word` in any case.
bool IsEditMarker(std::string_view line, char sign, std::string_view word) {
  line = Trimmed(line);
  const size_t signs = std::min(line.find_first_not_of(sign), line.size());
  return signs >= 5 && absl::AsciiStrToUpper(std::string(Trimmed(line.substr(signs)))) == word;
}

// The marker must be all that its line says, but for the signs of a comment and a remark after it.
bool IsBlockMarker(std::string_view line, std::string_view marker) {
  const size_t start = line.find_first_not_of(" \t/*#-=");
  return start != kNowhere && line.substr(start).starts_with(marker) &&
         line.substr(0, start).find_first_of("/*#") != kNowhere;
}

// The whole lines between each pair of markers. A block that is not closed lasts to the end.
std::vector<TextSpan> MarkedSpans(std::string_view text) {
  std::vector<TextSpan> spans;
  bool open = false;
  for (const std::string_view line : SplitAt(text, '\n')) {
    const size_t at = line.data() - text.data();
    if (!open && IsBlockMarker(line, "EVOLVE-BLOCK-START")) {
      spans.push_back({std::min(at + line.size() + 1, text.size()), text.size()});
      open = true;
    } else if (open && IsBlockMarker(line, "EVOLVE-BLOCK-END")) {
      spans.back().end = at;
      open = false;
    }
  }
  return spans;
}

std::vector<std::string_view> ProtectedLines(std::string_view text) {
  std::vector<std::string_view> lines;
  std::vector<TextSpan> spans = MarkedSpans(text);
  spans.push_back({text.size(), text.size()});
  size_t from = 0;
  for (const TextSpan& span : spans) {
    for (const std::string_view line : SplitAt(text.substr(from, span.begin - from), '\n')) {
      if (!Trimmed(line).empty()) lines.push_back(Trimmed(line));
    }
    from = span.end;
  }
  return lines;
}

// A text without its white space, and where each character was.
struct SqueezedText {
  explicit SqueezedText(std::string_view whole) {
    for (size_t at = 0; at < whole.size(); ++at) {
      if (absl::ascii_isspace(whole[at])) continue;
      text += whole[at];
      places.push_back(at);
    }
  }

  std::string text;
  std::vector<size_t> places;
};

TextSpan LinesAround(std::string_view text, TextSpan span) {
  const size_t before = span.begin == 0 ? kNowhere : text.rfind('\n', span.begin - 1);
  return {before + 1, std::min(text.find('\n', span.end), text.size() - 1) + 1};
}

bool FillsItsLines(std::string_view text, TextSpan span) {
  const TextSpan lines = LinesAround(text, span);
  return text.find_first_not_of(" \t", lines.begin) == span.begin &&
         text.find_first_not_of(" \t\n", span.end) >= lines.end;
}

bool SplitsAWord(std::string_view text, size_t at) {
  const auto in_word = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  return at > 0 && at < text.size() && in_word(text[at - 1]) && in_word(text[at]);
}

// Keeps those that pass, if any does.
template <typename Test>
void PreferSpans(std::vector<TextSpan>& spans, const Test& passes) {
  if (std::none_of(spans.begin(), spans.end(), passes)) return;
  std::erase_if(spans, [&](TextSpan span) { return !passes(span); });
}

std::vector<TextSpan> PlacesOf(std::string_view text, std::string_view search) {
  constexpr size_t kMostPlaces = 1000;
  const SqueezedText within(text);
  const std::string wanted = SqueezedText(search).text;
  std::vector<TextSpan> spans;
  for (size_t at = within.text.find(wanted); at != kNowhere && spans.size() < kMostPlaces;
       at = within.text.find(wanted, at + 1)) {
    const TextSpan span{within.places[at], within.places[at + wanted.size() - 1] + 1};
    if (!SplitsAWord(text, span.begin) && !SplitsAWord(text, span.end)) spans.push_back(span);
  }
  const std::vector<TextSpan> marked = MarkedSpans(text);
  PreferSpans(spans, [&](TextSpan span) {
    return std::any_of(marked.begin(), marked.end(), [&](TextSpan open) {
      return span.begin < open.end && open.begin < span.end;
    });
  });
  PreferSpans(spans, [&](TextSpan span) { return FillsItsLines(text, span); });
  PreferSpans(spans, [&](TextSpan span) {
    return text.substr(LinesAround(text, span).begin).starts_with(search);
  });
  return spans;
}

// The lines that share most runs of three characters with `search`.
std::string NearestText(std::string_view text, std::string_view search) {
  const std::string wanted = SqueezedText(search).text;
  std::unordered_set<std::string_view> runs;
  for (size_t at = 0; at + 3 <= wanted.size(); ++at) {
    runs.insert(std::string_view(wanted).substr(at, 3));
  }
  const std::vector<std::string_view> lines = SplitAt(text, '\n');
  std::vector<double> sums = {0};
  for (const std::string_view line : lines) {
    const std::string squeezed = SqueezedText(line).text;
    double score = 0;
    for (size_t at = 0; at + 3 <= squeezed.size(); ++at) {
      score += runs.contains(std::string_view(squeezed).substr(at, 3)) ? 1 : -0.3;
    }
    sums.push_back(sums.back() + score);
  }
  const size_t count = std::clamp<size_t>(front::CountLineBreaks(search), 1, lines.size());
  size_t best = 0;
  for (size_t first = 0; first + count <= lines.size(); ++first) {
    if (sums[first + count] - sums[first] > sums[best + count] - sums[best]) best = first;
  }
  return fmt::format(
      "The nearest text starts on line {}:\n{}", best + 1,
      Abridged(fmt::to_string(fmt::join(lines.begin() + best, lines.begin() + best + count, "\n")),
               3000));
}

std::string_view FirstIndent(std::string_view text) {
  const size_t first = std::min(text.find_first_not_of(" \t\n"), text.size());
  const std::string_view before = text.substr(0, first);
  return before.substr(before.rfind('\n') + 1);
}

// Moves the replacement as far as the search text was off, as a header's YAML depends on that.
std::string Reindented(const TextEdit& edit, std::string_view found) {
  const std::string_view written = FirstIndent(edit.search);
  const std::string_view real = FirstIndent(found);
  if (written == real || FirstIndent(edit.replacement) != written) return edit.replacement;
  std::vector<std::string_view> lines = SplitAt(edit.replacement, '\n');
  if (lines.back().empty()) lines.pop_back();
  std::string moved;
  for (const std::string_view line : lines) {
    const bool moves = !line.empty() && line.starts_with(written);
    moved += fmt::format("{}{}\n", moves ? real : "", line.substr(moves ? written.size() : 0));
  }
  return moved;
}

std::string WithLinesAdded(std::string text, const std::string& lines) {
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  const std::vector<TextSpan> marked = MarkedSpans(text);
  return text.insert(marked.empty() ? text.size() : marked.back().end, lines);
}

}  // namespace

std::string NormalizedReply(std::string_view reply) {
  if (reply.starts_with("\xef\xbb\xbf")) reply.remove_prefix(3);
  std::string text;
  for (size_t at = 0; at < reply.size(); ++at) {
    if (reply[at] == '\r' && reply.substr(at + 1).starts_with('\n')) continue;
    if (reply[at] != '\0') text += reply[at] == '\r' ? '\n' : reply[at];
  }
  return front::AsUtf8(std::move(text));
}

std::optional<std::string_view> AfterLabel(std::string_view line, std::string_view label) {
  const auto skip = [&](std::string_view signs) {
    line.remove_prefix(std::min(line.find_first_not_of(signs), line.size()));
  };
  skip(" \t#*_`>-");
  if (absl::AsciiStrToUpper(std::string(line.substr(0, label.size()))) != label) {
    return std::nullopt;
  }
  line.remove_prefix(label.size());
  skip(" *_`");
  if (!line.starts_with(':')) return std::nullopt;
  skip(":");
  skip(" *");
  return Trimmed(line);
}

bool StartsEdit(std::string_view line) { return IsEditMarker(line, '<', "SEARCH"); }

absl::StatusOr<TextEdit> ReadEdit(const std::vector<std::string_view>& lines, size_t& at) {
  TextEdit edit;
  int dividers = 0;
  while (++at < lines.size() && !StartsEdit(lines[at])) {
    if (IsEditMarker(lines[at], '>', "REPLACE")) {
      if (dividers == 1) return edit;
      return absl::InvalidArgumentError(
          fmt::format("an edit has {} lines of =======, and must have one", dividers));
    }
    if (IsEditMarker(lines[at], '=', "")) {
      ++dividers;
    } else {
      (dividers == 0 ? edit.search : edit.replacement).append(lines[at]).push_back('\n');
    }
  }
  return absl::InvalidArgumentError("an edit does not end with the line >>>>>>> REPLACE");
}

absl::StatusOr<std::string> ApplyEdit(const std::string& text, const TextEdit& edit) {
  if (SqueezedText(edit.search).text.empty()) return WithLinesAdded(text, edit.replacement);
  const std::vector<TextSpan> places = PlacesOf(text, edit.search);
  if (places.empty()) {
    return absl::InvalidArgumentError("its SEARCH text is not in the file. " +
                                      NearestText(text, edit.search));
  }
  if (places.size() > 1) {
    const auto line_of = [&](TextSpan span) {
      return 1 + front::CountLineBreaks(std::string_view(text).substr(0, span.begin));
    };
    return absl::InvalidArgumentError(
        fmt::format("its SEARCH text is in {} places, such as lines {} and {}. Give more of the "
                    "lines around it",
                    places.size(), line_of(places[0]), line_of(places[1])));
  }
  if (!FillsItsLines(text, places[0])) {
    std::string part = edit.replacement;
    absl::StripAsciiWhitespace(&part);
    // A comment at its end must not swallow the rest of the line.
    if (part.find("//", part.rfind('\n') + 1) != kNowhere) part += '\n';
    return text.substr(0, places[0].begin) + part + text.substr(places[0].end);
  }
  const TextSpan lines = LinesAround(text, places[0]);
  return text.substr(0, lines.begin) +
         Reindented(edit, std::string_view(text).substr(lines.begin)) + text.substr(lines.end);
}

bool HasProtectedText(std::string_view text) { return !MarkedSpans(text).empty(); }

absl::Status CheckProtectedText(std::string_view before, std::string_view after) {
  if (!HasProtectedText(before)) return absl::OkStatus();
  const std::vector<std::string_view> old_lines = ProtectedLines(before);
  const std::vector<std::string_view> new_lines = ProtectedLines(after);
  const auto differs =
      std::mismatch(old_lines.begin(), old_lines.end(), new_lines.begin(), new_lines.end());
  if (differs.first == old_lines.end() && differs.second == new_lines.end()) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(fmt::format(
      "it changes protected text, at: {}\nOnly the lines between EVOLVE-BLOCK-START and "
      "EVOLVE-BLOCK-END may change, and those two lines must stay",
      OneLine(differs.first != old_lines.end() ? *differs.first : *differs.second, 200)));
}

}  // namespace landrace
