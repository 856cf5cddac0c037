#include "emitters/llm/reply_parser.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "archive/content_hash.h"
#include "prompts/edits.h"
#include "prompts/texts.h"
#include "task/device_code.h"
#include "task/source_text.h"

namespace landrace {
namespace {

using ReplyLines = std::vector<std::string_view>;

constexpr size_t kLargestReply = size_t{1} << 20;
constexpr size_t kMostReplyEdits = 200;

// The kernel file's header starts at the front of `text`.
bool StartsHeader(std::string_view text) {
  if (!text.starts_with("/*")) return false;
  text.remove_prefix(std::min(text.find_first_not_of("/*! \t\n"), text.size()));
  return device_code::LeadingWord(text) == "landrace";
}

size_t HeaderPlace(std::string_view text) {
  for (size_t at = text.find("/*"); at != text.npos; at = text.find("/*", at + 2)) {
    if (StartsHeader(text.substr(at, 200))) return at;
  }
  return text.npos;
}

bool HasHeader(std::string_view text) { return HeaderPlace(text) != text.npos; }

// Whether there is more than comments.
bool HasCode(std::string_view text) { return device_code::CodeOf(text).find('{') != text.npos; }

// The run of backticks or tildes that starts a line, if it is long enough for a fence.
std::string_view FenceOf(std::string_view line) {
  line = front::Trimmed(line);
  if (!line.starts_with("```") && !line.starts_with("~~~")) return {};
  const std::string_view fence = line.substr(0, line.find_first_not_of(line[0]));
  return line.find(fence, fence.size()) == line.npos ? fence : std::string_view();
}

class ReplyReader {
 public:
  explicit ReplyReader(std::string_view text) : text_(text), lines_(front::SplitAt(text, '\n')) {
    for (; at_ < lines_.size(); ++at_) ReadLine();
  }

  std::string Idea() const { return OneLine(idea_.empty() ? prose_ : idea_, 600); }
  absl::StatusOr<std::string> Source(const std::string& current) const;

 private:
  void ReadLine();
  void ReadIdea(std::string_view start);
  void ReadBlock(std::string_view fence);
  absl::StatusOr<std::string> Edited(std::string source) const;
  absl::StatusOr<std::string> UnfencedFile() const;

  std::string_view text_;
  ReplyLines lines_;
  size_t at_ = 0;
  std::string idea_;
  std::string prose_;  // The first line that is no heading, in case no idea is stated.
  std::string file_;
  bool file_has_code_ = false;
  std::vector<TextEdit> edits_;  // Those after the file.
  absl::Status mistake_;         // Likewise.
  bool headless_code_ = false;
};

void ReplyReader::ReadLine() {
  const std::string_view line = front::Trimmed(lines_[at_]);
  if (StartsEdit(line)) {
    absl::StatusOr<TextEdit> edit = ReadEdit(lines_, at_);
    mistake_.Update(edit.status());
    if (edit.ok()) edits_.push_back(*std::move(edit));
  } else if (const std::string_view fence = FenceOf(line); !fence.empty()) {
    ReadBlock(fence);
  } else if (const std::optional<std::string_view> start = AfterLabel(line, "IDEA")) {
    ReadIdea(*start);
  } else if (prose_.empty() && !line.empty() && absl::ascii_isalpha(line[0])) {
    prose_ = line;
  }
}

// It lasts to the end of its paragraph.
void ReplyReader::ReadIdea(std::string_view start) {
  idea_ = start;
  for (; at_ + 1 < lines_.size(); ++at_) {
    const std::string_view next = front::Trimmed(lines_[at_ + 1]);
    const bool code = StartsEdit(next) || !FenceOf(next).empty() || next.starts_with("/*");
    if (code || (next.empty() && !idea_.empty())) break;
    if (!next.empty()) idea_.append(" ").append(next);
  }
}

void ReplyReader::ReadBlock(std::string_view fence) {
  const size_t indent = lines_[at_].find(fence);
  std::string block;
  bool has_edits = false;
  while (++at_ < lines_.size()) {
    const std::string_view line = lines_[at_];
    if (FenceOf(line).starts_with(fence) && FenceOf(line) == front::Trimmed(line)) break;
    const auto idea = block.empty() ? AfterLabel(line, "IDEA") : std::nullopt;
    if (StartsEdit(line)) {
      has_edits = true;
      ReadLine();
    } else if (idea) {
      idea_ = *idea;
    } else {
      block.append(line.substr(std::min({indent, line.find_first_not_of(' '), line.size()})));
      block += '\n';
    }
  }
  if (has_edits) return;
  if (HasHeader(block) && at_ >= lines_.size()) {
    mistake_ =
        absl::InvalidArgumentError("the file's fenced block is not closed, so it may be cut");
  } else if (HasHeader(block) && (HasCode(block) || (!file_has_code_ && edits_.empty()))) {
    file_has_code_ = HasCode(block);
    file_ = std::move(block);
    edits_.clear();
    mistake_ = absl::OkStatus();
  } else if (!file_.empty() && !file_has_code_) {
    file_ += block;  // The header had a block to itself.
    file_has_code_ = HasCode(block);
  } else {
    headless_code_ |= HasCode(block);
  }
}

absl::StatusOr<std::string> ReplyReader::Edited(std::string source) const {
  if (source.empty()) {
    return absl::InvalidArgumentError("it has edits, but there is no current kernel to edit");
  }
  if (edits_.size() > kMostReplyEdits) {
    return absl::InvalidArgumentError("it has too many edits; give the whole file");
  }
  for (size_t k = 0; k < edits_.size(); ++k) {
    absl::StatusOr<std::string> edited = ApplyEdit(source, edits_[k]);
    if (!edited.ok()) {
      return absl::InvalidArgumentError(fmt::format("edit {} of {} does not apply: {}", k + 1,
                                                    edits_.size(),
                                                    std::string(edited.status().message())));
    }
    source = *std::move(edited);
  }
  return source;
}

// From the header to the last line that ends in a brace, if the braces between them balance.
absl::StatusOr<std::string> ReplyReader::UnfencedFile() const {
  const size_t begin = HeaderPlace(text_);
  const size_t end = text_.ends_with('}') ? text_.size() - 1 : text_.rfind("}\n");
  if (begin != text_.npos && end != text_.npos && begin < end && !headless_code_) {
    std::string file = std::string(text_.substr(begin, end + 1 - begin)) + '\n';
    const std::string code = device_code::CodeOf(file);
    if (std::count(code.begin(), code.end(), '{') == std::count(code.begin(), code.end(), '}')) {
      return file;
    }
  }
  return absl::InvalidArgumentError(
      headless_code_ ? "its code has no header: a whole file starts with the comment `/* landrace`"
                     : "it has neither a whole file in a fenced block nor edits");
}

absl::StatusOr<std::string> ReplyReader::Source(const std::string& current) const {
  LR_RETURN_IF_ERROR(mistake_);
  absl::StatusOr<std::string> source = file_;
  if (!edits_.empty()) {
    // A model may quote the current kernel before its edits, or mend the file that it has written.
    source = Edited(current);
    if (!source.ok() && file_has_code_) {
      if (absl::StatusOr<std::string> mended = Edited(file_); mended.ok()) source = mended;
    }
  } else if (file_.empty()) {
    source = UnfencedFile();
  } else if (!file_has_code_) {
    return absl::InvalidArgumentError("its file has a header, but no code");
  }
  if (source.ok()) LR_RETURN_IF_ERROR(CheckProtectedText(current, *source));
  return source;
}

// The indentation stays, as YAML reads it.
std::string HeaderWithoutRemarks(std::string_view header) {
  std::string kept;
  for (std::string_view line : front::SplitAt(header, '\n')) {
    line = line.substr(0, line.find('#'));
    if (front::Trimmed(line).empty()) continue;
    kept += line.substr(0, line.find_first_not_of(" \t"));
    kept += OneLine(line, line.size()) + '\n';
  }
  return kept;
}

// Whether two characters would make one token without the space between them.
bool WouldJoin(char a, char b) {
  const auto in_word = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  constexpr std::string_view kSigns = "+-&|<>=:";
  return (in_word(a) && in_word(b)) || (a == b && kSigns.find(a) != kSigns.npos);
}

}  // namespace

ParsedReply ParseReply(std::string_view reply, const std::string& current) {
  if (reply.size() > kLargestReply) return {"", absl::InvalidArgumentError("it is over 1 MiB")};
  const std::string text = NormalizedReply(reply);
  const ReplyReader reader(text);
  return {reader.Idea(), reader.Source(current)};
}

uint64_t CodeFingerprint(std::string_view source) {
  std::string kept = "\n";
  bool in_directive = false;
  bool spaced = false;
  while (!source.empty()) {
    const size_t non_code = device_code::NonCodeLength(source);
    const std::string_view piece = source.substr(0, std::max<size_t>(non_code, 1));
    source.remove_prefix(piece.size());
    const char first = piece[0];
    if (StartsHeader(piece)) {
      kept += HeaderWithoutRemarks(piece);
    } else if (first == '\n' && in_directive) {
      kept += '\n';
      in_directive = false;
    } else if (absl::ascii_isspace(first) || (non_code > 0 && (first == '/' || first == '\\'))) {
      spaced = true;
    } else {
      // In a directive, a space tells a macro's body from its arguments.
      if (spaced && (WouldJoin(kept.back(), first) || (in_directive && first == '('))) kept += ' ';
      kept += piece;
      in_directive |= first == '#';
      spaced = false;
    }
  }
  return ContentHash(kept);
}

}  // namespace landrace
