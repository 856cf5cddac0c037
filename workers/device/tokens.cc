#include "workers/device/tokens.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <unordered_map>

#include "task/device_code.h"

namespace landrace {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

bool IsWordCharacter(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || c == '_' || c == '$' || byte >= 0x80;
}

size_t TokenLength(std::string_view text, bool dotted) {
  const char first = text[0];
  if (first == '"' || first == '\'') return device_code::NonCodeLength(text);
  const bool number = IsDigit(first) || (first == '.' && text.size() > 1 && IsDigit(text[1]));
  if (number || IsWordCharacter(first) || (dotted && (first == '.' || first == '%'))) {
    size_t n = 1;
    while (n < text.size()) {
      const bool sign = number && !dotted && (text[n] == '+' || text[n] == '-') &&
                        std::string_view("eEpP").find(text[n - 1]) != std::string_view::npos;
      if (dotted && text.substr(n).starts_with("::")) {
        n += 2;
      } else if (IsWordCharacter(text[n]) || sign || (text[n] == '.' && (dotted || number))) {
        ++n;
      } else {
        break;
      }
    }
    return n;
  }
  constexpr std::array<std::string_view, 11> kLong = {
      "...", "##", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "->"};
  for (std::string_view symbol : kLong) {
    if (text.starts_with(symbol)) return symbol.size();
  }
  return 1;
}

}  // namespace

std::string WithoutComments(std::string_view text) {
  std::string joined;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i).starts_with("\\\n") || text.substr(i).starts_with("\\\r\n")) {
      i = text.find('\n', i);
    } else {
      joined += text[i];
    }
  }
  std::string kept;
  size_t copied = 0;
  for (std::string_view comment : device_code::Comments(joined)) {
    const size_t start = comment.data() - joined.data();
    kept.append(joined, copied, start - copied).push_back(' ');
    copied = start + comment.size();
  }
  return kept.append(joined, copied);
}

Tokens Tokenize(std::string_view text, bool dotted) {
  Tokens tokens;
  while (!text.empty()) {
    size_t length = 1;
    if (std::isspace(static_cast<unsigned char>(text[0])) == 0) {
      length = TokenLength(text, dotted);
      tokens.emplace_back(text.substr(0, length));
    }
    text.remove_prefix(length);
  }
  return tokens;
}

bool IsIdentifier(const std::string& token) {
  return !token.empty() && !IsDigit(token[0]) &&
         std::all_of(token.begin(), token.end(), IsWordCharacter);
}

std::vector<Declaration> SplitDeclarations(const Tokens& tokens) {
  std::vector<Declaration> declarations(1);
  int depth = 0;
  bool function = false;  // Parentheses come before its braces, and no `=`.
  bool data = false;
  for (const std::string& token : tokens) {
    declarations.back().tokens.push_back(token);
    if (depth == 0) {
      function |= token == ")";
      data |= token == "=" || token == "typedef";
    }
    depth += token == "{" ? 1 : token == "}" ? -1 : 0;
    if (depth == 0 && (token == ";" || (token == "}" && function && !data))) {
      declarations.emplace_back();
      function = data = false;
    }
  }
  return declarations;
}

Tokens Reachable(const std::vector<Declaration>& declarations, const Tokens& roots) {
  std::multimap<std::string, size_t> by_name;
  for (size_t i = 0; i < declarations.size(); ++i) {
    for (const std::string& name : declarations[i].names) by_name.emplace(name, i);
  }
  std::vector<bool> taken(declarations.size());
  Tokens live = roots;
  for (size_t next = 0; next < live.size(); ++next) {
    const auto range = by_name.equal_range(live[next]);
    for (auto match = range.first; match != range.second; ++match) {
      if (taken[match->second]) continue;
      taken[match->second] = true;
      const Tokens& tokens = declarations[match->second].tokens;
      live.insert(live.end(), tokens.begin(), tokens.end());
    }
  }
  return live;
}

uint64_t HashText(std::string_view text, uint64_t start) {
  constexpr uint64_t kPrime = 0x100000001b3;  // FNV-1a
  for (char c : text) start = (start ^ static_cast<unsigned char>(c)) * kPrime;
  return (start ^ 0xff) * kPrime;
}

uint64_t HashUpToNames(const Tokens& tokens, const std::function<bool(size_t)>& is_name) {
  std::unordered_map<std::string, size_t> numbers;
  uint64_t hash = HashText("");
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (is_name(i)) {
      const size_t number = numbers.emplace(tokens[i], numbers.size()).first->second;
      hash = HashText("@" + std::to_string(number), hash);
    } else {
      hash = HashText(tokens[i], hash);
    }
  }
  return hash;
}

}  // namespace landrace
