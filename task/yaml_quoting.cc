#include "task/yaml_quoting.h"

#include <algorithm>

#include "task/mistake.h"
#include "task/source_text.h"

namespace landrace::front {
namespace {

constexpr size_t kNone = std::string_view::npos;

// Follows YAML's structure just far enough to find each plain scalar. What it does not understand,
// it copies for yaml-cpp to judge.
class Quoter {
 public:
  Quoter(std::string_view text, int first_line) : text_(text), first_line_(first_line) {}

  std::string Run() {
    while (at_ < text_.size()) BlockLine();
    return out_;
  }

 private:
  static bool IsOneOf(char c, std::string_view set) { return set.find(c) != kNone; }
  char Char(size_t i) const { return i < text_.size() ? text_[i] : '\n'; }
  bool IsBlank(size_t i) const { return IsOneOf(Char(i), " \t\n"); }
  bool IsColon(size_t i) const { return Char(i) == ':' && IsBlank(i + 1); }
  bool IsComment(size_t i) const { return Char(i) == '#' && (i == 0 || IsBlank(i - 1)); }
  size_t Find(std::string_view set, size_t from) const {
    return std::min(text_.find_first_of(set, from), text_.size());
  }
  size_t Skip(std::string_view set, size_t from) const {
    return std::min(text_.find_first_not_of(set, from), text_.size());
  }
  int Line(size_t i) const { return first_line_ + CountLineBreaks(text_.substr(0, i)); }

  void CopyTo(size_t end) {
    end = std::min(end, text_.size());
    out_ += text_.substr(at_, end - at_);
    at_ = end;
  }

  void CopyScalar(size_t end, bool quote) {
    const std::string_view scalar = Trimmed(text_.substr(at_, end - at_));
    if (!quote) return CopyTo(at_ + scalar.size());
    out_ += '\'';
    for (char c : scalar) out_.append(c == '\'' ? 2 : 1, c);
    out_ += '\'';
    at_ += scalar.size();
  }

  void CopyQuoted() {
    const char quote = Char(at_);
    size_t i = at_ + 1;
    while (i < text_.size() && (Char(i) != quote || (quote == '\'' && Char(i + 1) == quote))) {
      i += Char(i) == (quote == '"' ? '\\' : '\'') ? 2 : 1;
    }
    if (i >= text_.size()) FailAt(Line(at_), "this quote is never closed");
    RefuseFoldedComment(at_, i);
    if (IsColon(i + 1)) key_ = text_.substr(at_ + 1, i - at_ - 1);
    CopyTo(i + 1);
  }

  // Lines outside a | block are joined, so a comment would swallow the code after it. A long
  // comment that a YAML library has wrapped goes on with words, and is left alone.
  void RefuseFoldedComment(size_t start, size_t end) const {
    if (key_ != "compute") return;
    const std::vector<std::string_view> lines = SplitAt(text_.substr(start, end - start), '\n');
    for (size_t k = 0; k < lines.size(); ++k) {
      const size_t hash = lines[k].rfind('#');
      const bool is_yamls = !IsOneOf(Char(start), "\"'") && lines[k].find(" #") != kNone;
      if (hash == kNone || is_yamls) continue;
      const std::string_view comment = lines[k].substr(hash);
      if (Char(start) == '"' && comment.find('\\') != kNone) continue;
      const std::string_view next = k + 1 < lines.size() ? Trimmed(lines[k + 1]) : "";
      const int line = static_cast<int>(k);
      if (comment.find("\\n") != kNone && comment.find('=', comment.find("\\n")) != kNone) {
        FailAt(Line(start) + line,
               "\\n ends a line only in double quotes, so this comment would hide what follows; "
               "write 'compute: |'");
      }
      if (next.empty() || next[0] == '#') continue;
      if (next.find('=') == kNone && !IsOneOf(next[0], "+-*/@%&|^<>.[")) continue;
      FailAt(Line(start) + line,
             "YAML joins these lines, so this comment would hide the next; write 'compute: |'");
    }
  }

  // Indentation means nothing in `compute`, so each line gets the same, as does each comment.
  void CopyCode() {
    constexpr size_t kDeepestCode = 32;
    const bool counted = !IsBlank(Skip("|+-", at_));  // As in |2.
    if (counted || parent_column_ > kDeepestCode) return CopyText();
    CopyTo(Find("\n", at_) + 1);
    while (at_ < text_.size()) {
      const size_t first = Skip(" ", at_);
      if (first - at_ <= parent_column_ && !IsOneOf(Char(first), "#\n")) return;
      if (Char(first) != '\n') out_.append(parent_column_ + 1, ' ');
      at_ = first;
      CopyTo(Find("\n", at_) + 1);
    }
  }

  // Copies the rest of the line, and the lines of text that continue it.
  void CopyText() {
    CopyTo(Find("\n", at_) + 1);
    while (at_ < text_.size()) {
      const bool blank = Char(Skip(" \t", at_)) == '\n';
      if (!blank && Skip(" ", at_) - at_ <= parent_column_) return;
      CopyTo(Find("\n", at_) + 1);
    }
  }

  void BlockLine() {
    const size_t start = at_;
    CopyTo(Skip(" \t", at_));
    for (bool after_key = false;; CopyTo(Skip(" \t", at_))) {
      const char c = Char(at_);
      const size_t column = at_ - start;
      if (c == '\n' || c == '#') return CopyTo(Find("\n", at_) + 1);
      if (c == '|' && key_ == "compute") return CopyCode();
      if (c == '|' || c == '>') return CopyText();
      if (c == '-' && IsBlank(at_ + 1)) {
        parent_column_ = column;
        CopyTo(at_ + 1);
      } else if (c == '&' || c == '*' || (column == 0 && text_.substr(at_).starts_with("---"))) {
        CopyTo(Find(" \t\n", at_));
      } else if (c == '[' || c == '{') {
        Flow();
      } else if (c == '"' || c == '\'') {
        CopyQuoted();
        if (!IsColon(at_)) continue;
        parent_column_ = column;
        after_key = true;
        CopyTo(at_ + 1);
      } else if (const size_t colon = KeyEnd(); !after_key && colon != 0) {
        key_ = Trimmed(text_.substr(at_, colon - at_));
        parent_column_ = column;
        after_key = true;
        CopyTo(colon + 1);
      } else {
        return BlockScalar(!after_key && Char(start + parent_column_) == '-');
      }
    }
  }

  // The colon that ends the key that starts here, or 0.
  size_t KeyEnd() const {
    for (size_t i = at_; !IsOneOf(Char(i), "\n?[") && !IsComment(i); ++i) {
      if (IsColon(i)) return i;
    }
    return 0;
  }

  void BlockScalar(bool is_item) {
    const size_t start = at_;
    size_t end = at_;
    bool quote = Char(at_) == '!';
    for (; Char(end) != '\n' && !IsComment(end); ++end) quote = quote || IsColon(end);
    CopyScalar(end, quote);
    CopyText();
    RefuseFoldedComment(start, at_);
    const size_t next = Skip(" \t\n", Find("\n", end));
    const std::string_view first = Trimmed(text_.substr(start, end - start));
    const bool unfinished = std::ranges::count(first, '(') > std::ranges::count(first, ')') ||
                            (!first.empty() && IsOneOf(first.back(), "+-*/@,=["));
    if (is_item && !unfinished && next < at_ && Char(next) == '-' && IsBlank(next + 1) &&
        key_ != "notes") {
      FailAt(Line(next),
             "this would be subtracted from the item above; indent the two alike, or end that line "
             "with the minus");
    }
  }

  void Flow() {
    const size_t start = at_;
    std::string_view previous;
    int depth = 0;
    do {
      const char c = Char(at_);
      if (at_ >= text_.size()) FailAt(Line(start), "this '{}' is never closed", Char(start));
      if (IsComment(at_)) {
        CopyTo(Find("\n", at_));
      } else if (c == '"' || c == '\'') {
        CopyQuoted();
      } else if (c == '&' || c == '*') {
        CopyTo(Find(" \t\n,]}", at_));
      } else if (IsOneOf(c, "[]{},: \t\n")) {
        depth += IsOneOf(c, "[{") ? 1 : IsOneOf(c, "]}") ? -1 : 0;
        if (depth > 64) FailAt(Line(at_), "this is nested too deeply; the limit is 32 levels");
        CopyTo(at_ + 1);
      } else {
        const size_t end = FlowScalarEnd(previous == "kernel");
        previous = Trimmed(text_.substr(at_, end - at_));
        if (IsColon(end)) key_ = previous;
        if (!IsColon(end)) RefuseFoldedComment(at_, end);
        CopyScalar(end, c == '!' || previous.find_first_of("[],?") != kNone);
      }
    } while (depth > 0);
  }

  size_t FlowScalarEnd(bool is_template) const {
    std::string closers;
    int open_choices = 0;
    size_t i = at_;
    for (; i < text_.size() && !IsComment(i); ++i) {
      const char c = Char(i);
      if (!closers.empty() && c == closers.back()) {
        closers.pop_back();
      } else if (c == '(' || c == '[' || (c == '<' && is_template)) {
        closers += c == '(' ? ')' : c == '[' ? ']' : '>';
      } else if (c == '?') {
        ++open_choices;
      } else if (c == ':' && open_choices > 0) {
        --open_choices;
      } else if (IsOneOf(c, "]}") || (closers.empty() && (c == ',' || IsColon(i)))) {
        break;
      }
    }
    return i;
  }

  std::string_view text_;
  int first_line_;
  size_t at_ = 0;
  size_t parent_column_ = 0;  // Of the key or dash whose value is being read.
  std::string_view key_;      // The last so far.
  std::string out_;
};

}  // namespace

std::string QuoteExpressions(std::string_view yaml, int first_line) {
  return Quoter(yaml, first_line).Run();
}

}  // namespace landrace::front
