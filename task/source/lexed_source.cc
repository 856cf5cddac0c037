#include "task/source/lexed_source.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "task/device_code.h"
#include "task/source_text.h"

namespace landrace::front {
namespace {

// Past these, the time taken would grow with the square of the text.
constexpr size_t kMaxDefinitions = 256;
constexpr size_t kMaxConditionDepth = 64;

constexpr std::string_view kNoBreakSpaceInCode = "\xc2\xa0";

// A name may have letters beyond ASCII.
size_t CodeNameLength(std::string_view text) {
  size_t length = 0;
  while (length < text.size() && !text.substr(length).starts_with(kNoBreakSpaceInCode) &&
         (absl::ascii_isalnum(text[length]) || text[length] == '_' ||
          !absl::ascii_isascii(text[length]))) {
    ++length;
  }
  return length;
}

Lexemes LexLine(std::string_view line, size_t offset) {
  Lexemes tokens;
  for (size_t at = 0; at < line.size();) {
    const std::string_view rest = line.substr(at);
    if (absl::ascii_isspace(rest[0]) || rest.starts_with(kNoBreakSpaceInCode)) {
      at += absl::ascii_isspace(rest[0]) ? 1 : kNoBreakSpaceInCode.size();
      continue;
    }
    const bool pair = rest.size() > 1 && absl::ascii_ispunct(rest[1]) &&
                      IsAmong(rest.substr(0, 2), " :: -> ## << <= >= == != ");
    const size_t length = pair ? 2 : std::max(device_code::WordLength(rest), CodeNameLength(rest));
    tokens.push_back({rest.substr(0, length), offset + at});
    at += tokens.back().text.size();
  }
  return tokens;
}

MacroDefinition ReadDefinition(const Lexemes& rest) {
  MacroDefinition macro;
  macro.takes_arguments = rest.size() > 1 && rest[1].text == "(" && rest[1].at == rest[0].end();
  auto body = rest.begin() + 1;
  while (macro.takes_arguments && body != rest.end() && body[-1].text != ")") ++body;
  macro.body.assign(body, rest.end());
  return macro;
}

}  // namespace

bool Lexeme::is_name() const {
  return !text.empty() &&
         (absl::ascii_isalpha(text[0]) || text[0] == '_' || !absl::ascii_isascii(text[0]));
}

LexedSource::LexedSource(std::string_view text) : code_(device_code::CodeOf(text)) {
  for (std::string_view line : SplitAt(code_, '\n')) {
    const size_t begin = line.data() - code_.data();
    const Lexemes tokens = LexLine(line, begin);
    if (tokens.size() > 1 && tokens[0].text == "#") {
      ReadDirective(
          {tokens[1].text, {tokens.begin() + 2, tokens.end()}, begin, begin + line.size()});
    } else if (open_.empty() || !open_.back().dead) {
      for (Lexeme token : tokens) {
        token.conditional = InCondition();
        tokens_.push_back(token);
      }
    }
  }
}

const std::vector<MacroDefinition>& LexedSource::DefinitionsOf(std::string_view name) const {
  static const auto* const none = new std::vector<MacroDefinition>;
  const auto found = macros_.find(name);
  return found != macros_.end() ? found->second : *none;
}

bool LexedSource::InCondition() const {
  return !open_.empty() && (!open_.back().guard || open_.back().in_condition);
}

void LexedSource::ReadDirective(DirectiveLine line) {
  const bool opens = line.word.starts_with("if");
  if (opens) {
    open_.push_back({.in_condition = InCondition()});
  }
  if (line.word == "endif" && !open_.empty()) {
    CloseBranch();
    open_.pop_back();
  } else if ((opens || line.word.starts_with("el")) && !open_.empty()) {
    if (!opens) CloseBranch();
    open_.back().first_token = tokens_.size();
    open_.back().dead = (open_.size() > 1 && open_[open_.size() - 2].dead) ||
                        (line.rest.size() == 1 && line.rest[0].text == "0");
  } else if (line.word == "define" && !line.rest.empty() && (open_.empty() || !open_.back().dead)) {
    std::vector<MacroDefinition>& definitions = macros_[line.rest[0].text];
    if (definitions.size() < kMaxDefinitions) definitions.push_back(ReadDefinition(line.rest));
    if (!open_.empty() && directives_.back().word == "ifndef" && !directives_.back().rest.empty()) {
      open_.back().guard = directives_.back().rest[0].text == line.rest[0].text;
    }
  }
  directives_.push_back(std::move(line));
}

void LexedSource::CloseBranch() {
  if (open_.size() > kMaxConditionDepth) return;
  Conditional& conditional = open_.back();
  int depth = 0;
  for (size_t i = conditional.first_token; i < tokens_.size(); ++i) {
    if (!tokens_[i].repeats) depth += BracketStep(tokens_[i].text);
  }
  if (depth == 0 || !std::exchange(conditional.unbalanced, true)) return;
  for (size_t i = conditional.first_token; i < tokens_.size(); ++i) tokens_[i].repeats = true;
}

}  // namespace landrace::front
