#include "llm/reasoning.h"

#include <utility>

#include "absl/strings/ascii.h"

namespace landrace {
namespace {

constexpr std::pair<std::string_view, std::string_view> kThoughtTags[] = {
    {"<think>", "</think>"},
    {"<thinking>", "</thinking>"},
    {"<thought>", "</thought>"},
    {"[THINK]", "[/THINK]"},
};

// The first that starts a line or is outside code, so that a kernel's comment may name a tag.
size_t FindThoughtTag(const std::string& text, std::string_view tag) {
  bool in_code = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool starts_line = at == 0 || text[at - 1] == '\n';
    const std::string_view rest = std::string_view(text).substr(at);
    if (rest.starts_with(tag) && (starts_line || !in_code)) return at;
    if (starts_line &&
        (rest.starts_with("```") || rest.starts_with("<<<<<<<") || rest.starts_with(">>>>>>>"))) {
      in_code = !in_code;
    }
  }
  return std::string::npos;
}

}  // namespace

void SplitOffReasoning(ChatResult& result) {
  constexpr int kMostBlocks = 64;
  std::string& text = result.text;
  std::string thoughts;
  for (const auto& [open, close] : kThoughtTags) {
    if (const size_t end = FindThoughtTag(text, close); end < FindThoughtTag(text, open)) {
      thoughts += text.substr(0, end);
      text.erase(0, end + close.size());
    }
    size_t start = 0;
    for (int block = 0; (start = FindThoughtTag(text, open)) != std::string::npos; ++block) {
      const size_t end = block < kMostBlocks ? text.find(close, start) : std::string::npos;
      thoughts += text.substr(start + open.size(), end - start - open.size());
      text.erase(start, end == std::string::npos ? end : end + close.size() - start);
      if (end == std::string::npos) {
        result.kind = ChatResult::Kind::kCutOff;
        result.detail = "it ends inside its reasoning";
      }
    }
  }
  if (!thoughts.empty()) absl::StripLeadingAsciiWhitespace(&text);
  // Some servers give the thoughts in both places.
  if (result.reasoning.empty()) result.reasoning = std::move(thoughts);
}

}  // namespace landrace
