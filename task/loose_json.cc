#include "task/loose_json.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "task/mistake.h"
#include "task/source_text.h"

namespace landrace::front {
namespace {

constexpr size_t kMaxJsonDepth = 32;

bool SeparatesDigits(std::string_view text, size_t at) {
  return text[at] == '_' && at > 0 && at + 1 < text.size() && absl::ascii_isdigit(text[at - 1]) &&
         absl::ascii_isdigit(text[at + 1]);
}

// Equal for two spellings of one name, such as "a/b" and "\u0061\/b".
std::string NameOfJsonKey(std::string_view spelt) {
  std::string name(spelt);
  if (name.find('\\') == std::string::npos) return name;
  std::string plain;
  return absl::CUnescape(absl::StrReplaceAll(name, {{"\\\\", "\\\\"}, {"\\/", "/"}}), &plain)
             ? plain
             : name;
}

class JsonTidier {
 public:
  JsonTidier(std::string_view text, int first_line, NonFinite non_finite)
      : text_(text), line_(first_line), non_finite_(non_finite) {}

  std::string Run() {
    json_.reserve(text_.size());
    while (at_ < text_.size()) Step();
    return std::move(json_);
  }

 private:
  void Step() {
    const std::string_view rest = text_.substr(at_);
    const char c = rest[0];
    if (c == '"') return CopyString();
    if (c == '#' || (c == '/' && (rest.starts_with("//") || rest.starts_with("/*")))) {
      return SkipComment();
    }
    if (c == '\n' || c == '\r') return CopyLineEnd();
    if (non_finite_ == NonFinite::kMakeNull && (c == 'N' || c == 'I' || c == '-')) {
      for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
        if (!rest.starts_with(word)) continue;
        json_ += "null";
        at_ += word.size();
        return;
      }
    }
    if (c == '\0') FailAt(line_, "this is not UTF-8 text; save it as UTF-8");
    if (c == ':') NoteKey();
    if (c == '{' || c == '[') Open();
    if (c == '}' || c == ']') Close();
    if (!SeparatesDigits(text_, at_)) json_ += c;
    ++at_;
  }

  void CopyLineEnd() {
    at_ += text_.substr(at_).starts_with("\r\n") ? 2 : 1;
    json_ += '\n';
    ++line_;
  }

  // One that is never closed ends with its line.
  void CopyString() {
    size_t end = at_ + 1;
    while (end < text_.size() && text_[end] != '"' && text_[end] != '\n' && text_[end] != '\r') {
      end += text_[end] == '\\' ? 2 : 1;
    }
    last_string_ = text_.substr(at_ + 1, end - at_ - 1);
    last_string_line_ = line_;
    json_ += text_.substr(at_, end + 1 - at_);
    at_ = end + 1;
  }

  void SkipComment() {
    json_ += ' ';
    if (!text_.substr(at_).starts_with("/*")) {
      at_ = text_.find_first_of("\r\n", at_);
      return;
    }
    const size_t end = text_.find("*/", at_ + 2);
    if (end == std::string_view::npos) FailAt(line_, "this comment is never closed");
    while (at_ < end + 2) {
      if (text_[at_] == '\n' || text_[at_] == '\r') {
        CopyLineEnd();
      } else {
        ++at_;
      }
    }
  }

  size_t LastSign() const { return json_.find_last_not_of(" \t\n"); }

  void NoteKey() {
    const size_t last = LastSign();
    if (open_.empty() || json_[last] != '"') return;
    const auto [first, is_new] =
        open_.back().emplace(NameOfJsonKey(last_string_), last_string_line_);
    if (is_new) return;
    const std::string key = Quoted(AsUtf8(first->first));
    if (first->second == last_string_line_)
      FailAt(last_string_line_, "the key {} is repeated", key);
    FailAt(last_string_line_, "the key {} is repeated; it is also on line {}", key, first->second);
  }

  void Open() {
    if (open_.size() == kMaxJsonDepth) {
      FailAt(line_, "this is nested too deeply; the limit is {} levels", kMaxJsonDepth);
    }
    open_.emplace_back();
  }

  void Close() {
    if (open_.empty()) return;
    open_.pop_back();
    if (const size_t last = LastSign(); json_[last] == ',') json_[last] = ' ';
  }

  std::string_view text_;
  size_t at_ = 0;
  int line_;
  NonFinite non_finite_;
  std::string json_;
  std::string_view last_string_;
  int last_string_line_ = 0;
  std::vector<std::unordered_map<std::string, int>> open_;  // The lines of each bracket's keys.
};

}  // namespace

std::string StrictJson(std::string_view text, int first_line, NonFinite non_finite) {
  return JsonTidier(text, first_line, non_finite).Run();
}

std::string PlainNumber(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    if (!SeparatesDigits(text, at)) plain += text[at];
  }
  double value = 0;
  const char* const end = plain.data() + plain.size();
  const auto [stop, error] = std::from_chars(plain.data(), end, value);
  if (error != std::errc() || stop != end) return std::string(text);
  const bool whole = value == std::floor(value) && std::abs(value) < 0x1p53;
  const bool has_exponent = plain.find_first_of("eE") != std::string::npos;
  return whole && has_exponent ? std::to_string(static_cast<int64_t>(value)) : plain;
}

}  // namespace landrace::front
