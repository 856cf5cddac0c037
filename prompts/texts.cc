#include "prompts/texts.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "archive/files.h"
#include "task/device_code.h"
#include "task/mistake.h"
#include "task/source_text.h"

namespace landrace {
namespace {

const std::map<std::string_view, std::string_view>& BuiltInTexts() {
  static const std::map<std::string_view, std::string_view> texts = {
#include "prompts/texts.inc"
  };
  return texts;
}

std::string TextNameOf(std::string_view name) {
  if (name.ends_with(".md")) name.remove_suffix(3);
  return std::string(name);
}

// The key of a {{key}} at the front of `text`, or nothing.
std::string_view LeadingPlaceholder(std::string_view text) {
  if (!text.starts_with("{{")) return {};
  const std::string_view key = device_code::LeadingWord(text.substr(2));
  const bool closed = text.substr(2 + key.size()).starts_with("}}");
  return closed && !key.empty() && absl::ascii_islower(key[0]) ? key : std::string_view();
}

std::set<std::string> PlaceholdersIn(std::string_view text) {
  std::set<std::string> keys;
  for (size_t at = text.find("{{"); at != text.npos; at = text.find("{{", at + 1)) {
    const std::string_view key = LeadingPlaceholder(text.substr(at));
    if (!key.empty()) keys.emplace(key);
  }
  return keys;
}

// The last place up to `at` where a UTF-8 character starts.
size_t CharacterStart(std::string_view text, size_t at) {
  while (at > 0 && at < text.size() && (text[at] & 0xC0) == 0x80) --at;
  return at;
}

std::vector<std::string> PromptTextNames() {
  std::vector<std::string> names;
  for (const auto& [name, text] : BuiltInTexts()) names.emplace_back(name);
  return names;
}

absl::Status CheckReplacement(const std::string& name, const std::string& text) {
  const auto built_in = BuiltInTexts().find(name);
  if (built_in == BuiltInTexts().end()) {
    return absl::InvalidArgumentError(front::Unknown("prompt text", name, PromptTextNames()));
  }
  const std::set<std::string> known = PlaceholdersIn(built_in->second);
  for (const std::string& key : PlaceholdersIn(text)) {
    if (known.contains(key)) continue;
    return absl::InvalidArgumentError(
        fmt::format("{}.md has the placeholder '{}', but that text takes {}", name, key,
                    known.empty() ? "none" : fmt::format("only: {}", fmt::join(known, ", "))));
  }
  return absl::OkStatus();
}

}  // namespace

PromptTexts::PromptTexts(const proto::LlmSettings& settings) {
  for (const proto::SourceFile& file : settings.prompts()) {
    std::string text = file.text();
    std::erase(text, '\r');
    const std::string name = TextNameOf(file.name());
    const auto built_in = BuiltInTexts().find(name);
    if (built_in == BuiltInTexts().end() || built_in->second != text) replaced_[name] = text;
  }
}

std::string PromptTexts::Fill(std::string_view name, const Placeholders& values) const {
  const auto own = replaced_.find(name);
  std::string_view text = own != replaced_.end() ? own->second : BuiltInTexts().at(name);
  std::string filled;
  while (!text.empty()) {
    const std::string_view key = LeadingPlaceholder(text);
    const auto value = key.empty() ? values.end() : values.find(key);
    filled += value != values.end() ? value->second : text.substr(0, 1);
    text.remove_prefix(value != values.end() ? key.size() + 4 : 1);
  }
  absl::StripAsciiWhitespace(&filled);
  return filled;
}

std::string PromptTexts::Entry(std::string_view name, std::string_view key) const {
  const std::string text = Fill(name);
  for (const std::string_view line : front::SplitAt(text, '\n')) {
    if (line.starts_with(key) && line.substr(key.size()).starts_with(':')) {
      return std::string(front::Trimmed(line.substr(key.size() + 1)));
    }
  }
  return "";
}

absl::Status CheckPromptTexts(const proto::LlmSettings& settings) {
  std::set<std::string> seen;
  for (const proto::SourceFile& file : settings.prompts()) {
    const std::string name = TextNameOf(file.name());
    LR_RETURN_IF_ERROR(CheckReplacement(name, file.text()));
    if (!seen.insert(name).second) {
      return absl::InvalidArgumentError(fmt::format("the prompt text '{}' is given twice", name));
    }
  }
  return absl::OkStatus();
}

absl::Status WriteBuiltInTexts(const std::filesystem::path& folder) {
  const auto file_of = [&](std::string_view name) { return folder / fmt::format("{}.md", name); };
  for (const auto& [name, text] : BuiltInTexts()) {
    const std::optional<std::string> present = FileContents(file_of(name));
    if (present && *present != text) {
      return absl::InvalidArgumentError(
          fmt::format("{} differs from the built-in text, and would be lost; give another folder",
                      file_of(name).string()));
    }
  }
  for (const auto& [name, text] : BuiltInTexts()) {
    LR_RETURN_IF_ERROR(WriteAtomically(file_of(name), text));
  }
  return absl::OkStatus();
}

std::string Fenced(std::string_view text, std::string_view language) {
  size_t longest = 2;
  size_t run = 0;
  for (const char c : text) longest = std::max(longest, run = c == '`' ? run + 1 : 0);
  return fmt::format("{0}{1}\n{2}{3}{0}", std::string(longest + 1, '`'), language,
                     front::AsUtf8(std::string(text)), text.ends_with('\n') ? "" : "\n");
}

std::string OneLine(std::string_view text, size_t most) {
  std::string line;
  for (const char c : text) {
    if (line.size() > most + 4) break;
    const bool blank = absl::ascii_isspace(c) || absl::ascii_iscntrl(c);
    if (!blank) line += c;
    if (blank && !line.empty() && line.back() != ' ') line += ' ';
  }
  if (line.ends_with(' ')) line.pop_back();
  if (line.size() > most) line = line.substr(0, CharacterStart(line, most)) + "...";
  return front::AsUtf8(std::move(line));
}

std::string Abridged(std::string_view text, size_t most) {
  constexpr size_t kNoticeBytes = 48;
  if (text.size() <= most) return std::string(text);
  const size_t kept = most - std::min(most, kNoticeBytes);
  std::string_view head = text.substr(0, CharacterStart(text, kept * 3 / 4));
  std::string_view tail = text.substr(CharacterStart(text, text.size() - kept / 4));
  if (head.rfind('\n') != head.npos) head = head.substr(0, head.rfind('\n'));
  if (tail.find('\n') != tail.npos) tail.remove_prefix(tail.find('\n') + 1);
  return fmt::format("{}\n[{} bytes are left out here]\n{}", head,
                     text.size() - head.size() - tail.size(), tail);
}

}  // namespace landrace
