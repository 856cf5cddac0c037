#include "task/source/own_definitions.h"

#include "absl/strings/ascii.h"
#include "task/source/outline.h"
#include "task/source/source_edits.h"

namespace landrace::front {
namespace {

constexpr int kLongestConstant = 256;  // In tokens.

// `constants` gets the first position of each neutral declaration, by its last.
void CollectOutermost(const std::vector<Outlined>& scope, const std::string& path,
                      OwnDefinitions& own, std::map<size_t, size_t>& constants) {
  for (const Outlined& found : scope) {
    if (found.kind == Outlined::Kind::kNamespace) {
      std::string inner = path;
      for (std::string_view name : found.names) inner.append(name).append("::");
      CollectOutermost(found.members, inner, own, constants);
      continue;
    }
    for (std::string_view name : found.names) {
      own.outermost[std::string(name)].insert(path);
      if (!found.tokens[0].conditional) own.unconditional.emplace(name);
    }
    if (found.kind == Outlined::Kind::kNeutral && found.members.empty() && !found.bare_constexpr) {
      constants[found.tokens.back().at] = found.tokens.front().at;
    }
  }
}

// Whether the name at `i` is declared by a statement with const, constexpr or enum in it.
bool DeclaresConstant(const Lexemes& tokens, size_t i) {
  int depth = 0;
  bool constant = false;
  for (int looked = 0; looked < kLongestConstant && i-- > 0 && !IsAmong(tokens[i].text, " ; } ");
       ++looked) {
    if (tokens[i].text == "{") {
      for (size_t back = 1; back <= std::min<size_t>(i, 4); ++back) {
        constant |= tokens[i - back].text == "enum";
      }
      break;
    }
    depth += BracketStep(tokens[i].text);
    if (depth > 0 || tokens[i].text == "template") return false;
    constant |= IsAmong(tokens[i].text, " const constexpr constant __constant ");
  }
  return constant;
}

// The comma, semicolon or brace after the value that starts at `i`.
size_t ValueEnd(const Lexemes& tokens, size_t i) {
  const size_t end = std::min(tokens.size(), i + kLongestConstant);
  for (int depth = 0; i < end; ++i) {
    depth += BracketStep(tokens[i].text);
    if (depth < 0 || (depth == 0 && IsAmong(tokens[i].text, " , ; "))) break;
  }
  return i;
}

}  // namespace

OwnDefinitions YieldToParams(std::string_view text, const std::set<std::string>& params) {
  const LexedSource source(text);
  OwnDefinitions own;
  std::map<size_t, size_t> constants;
  if (const auto outline = Outline(source)) CollectOutermost(*outline, "", own, constants);
  SourceEdits edits(text);
  for (const DirectiveLine& line : source.directives()) {
    if (!IsAmong(line.word, " define undef ") || line.rest.empty()) continue;
    const bool takes_arguments =
        line.rest.size() > 1 && line.rest[1].text == "(" && line.rest[1].at == line.rest[0].end();
    if (!takes_arguments && params.contains(std::string(line.rest[0].text))) {
      edits.Erase(line.begin, line.end);
    }
  }
  const Lexemes& tokens = source.tokens();
  for (size_t i = 1; i + 2 < tokens.size(); ++i) {
    if (tokens[i + 1].text != "=" || !params.contains(std::string(tokens[i].text))) continue;
    const size_t end = ValueEnd(tokens, i + 2);
    // Within a function or a class only a plain number gives way, as all else may be another thing.
    const auto around = constants.lower_bound(tokens[i].at);
    const bool outermost = around != constants.end() && around->second <= tokens[i].at;
    const bool number = end == i + 3 && (absl::ascii_isdigit(tokens[i + 2].text[0]) ||
                                         IsAmong(tokens[i + 2].text, " true false "));
    if (end == i + 2 || !(outermost || number) || !DeclaresConstant(tokens, i)) continue;
    edits.Erase(tokens[i + 2].at, tokens[end - 1].end());
    edits.Insert(tokens[i + 2].at, ParamConstant(*own.redirected.emplace(tokens[i].text).first));
  }
  own.text = edits.Result();
  return own;
}

}  // namespace landrace::front
