#include "task/yaml_tree.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <sstream>

#include "absl/strings/ascii.h"
#include "task/mistake.h"
#include "task/source_text.h"
#include "task/yaml_blanks.h"
#include "task/yaml_quoting.h"

namespace landrace::front {
namespace {

constexpr size_t kMaxYamlDepth = 32;
constexpr size_t kMaxYamlBytes = size_t{32} << 20;  // Of the tree, with aliases expanded.

class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(std::string_view text, int first_line) : text_(text), first_line_(first_line) {}

  Yaml TakeRoot() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Finish({.line = Line(mark)}, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) FailAt(Line(mark), "an alias cannot refer to what contains it");
    Charge(found->second, Line(mark), open_.size());
    Finish(found->second, 0);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (tag != "?" && tag != "!") FailAt(Line(mark), "YAML tags are not supported; use quotes");
    Yaml node{.kind = Yaml::Kind::kText, .line = Line(mark), .text = AsUtf8(value)};
    size_t at = mark.pos;
    if (anchor != 0) at = text_.find_first_not_of(' ', text_.find(' ', at));
    if (at < text_.size() && (text_[at] == '|' || text_[at] == '>')) node.block_style = text_[at];
    Finish(std::move(node), anchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    Open(Yaml::Kind::kList, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    Open(Yaml::Kind::kMap, mark, anchor);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override { Close(); }

 private:
  struct Collection {
    Yaml node;
    YAML::anchor_t anchor = 0;
    std::optional<Yaml> key;
    std::map<std::string, int> key_lines;
  };

  int Line(const YAML::Mark& mark) const { return first_line_ + mark.line; }

  void Spend(size_t text_bytes, int line, size_t depth) {
    bytes_ += sizeof(Yaml) + text_bytes;
    if (depth > kMaxYamlDepth) {
      FailAt(line, "this is nested too deeply; the limit is {} levels", kMaxYamlDepth);
    }
    if (bytes_ > kMaxYamlBytes) {
      FailAt(line, "the file takes over {} MiB once its aliases are expanded", kMaxYamlBytes >> 20);
    }
  }

  void Charge(const Yaml& copy, int line, size_t depth) {
    Spend(copy.text.size() + copy.key.size(), line, depth);
    for (const Yaml& item : copy.items) Charge(item, line, depth + 1);
  }

  void Open(Yaml::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    Spend(0, Line(mark), open_.size());
    open_.push_back({.node = {.kind = kind, .line = Line(mark)}, .anchor = anchor});
  }

  void Close() {
    Collection closed = std::move(open_.back());
    open_.pop_back();
    if (closed.key_lines.contains("<<")) Merge(closed);
    Finish(std::move(closed.node), closed.anchor);
  }

  // `<<: *other` gives a map the entries that it lacks.
  static void Merge(Collection& map) {
    std::vector<Yaml>& entries = map.node.items;
    const auto place = std::find_if(entries.begin(), entries.end(),
                                    [](const Yaml& entry) { return entry.key == "<<"; });
    const Yaml sources = std::move(*place);
    std::vector<Yaml> added;
    for (const Yaml* source :
         sources.kind == Yaml::Kind::kList ? sources.AsList() : std::vector{&sources}) {
      for (const Yaml& entry : source->AsMap()) {
        if (map.key_lines.emplace(entry.key, entry.key_line).second) added.push_back(entry);
      }
    }
    entries.insert(entries.erase(place), added.begin(), added.end());
  }

  // A key with no value is often the remains of another mistake.
  static void CheckLoneKey(const Yaml& key) {
    if (key.text.find(':') != std::string::npos) {
      FailAt(key.line, "{} needs a space after its colon", Quoted(key.text));
    }
    if (!key.text.empty() && key.text.find_first_not_of("0123456789") == std::string::npos) {
      FailAt(key.line, "{} has no value; a comma ends an entry, so write numbers as 16_384 or 0.5",
             Quoted(key.text));
    }
  }

  void Finish(Yaml node, YAML::anchor_t anchor) {
    Spend(0, node.line, 0);
    if (anchor != 0) {
      Charge(node, node.line, 0);
      anchors_[anchor] = node;
    }
    if (open_.empty()) {
      if (node.kind == Yaml::Kind::kNull) return;
      if (root_.kind != Yaml::Kind::kNull) FailAt(node.line, "a second YAML document starts here");
      root_ = std::move(node);
    } else if (open_.back().node.kind == Yaml::Kind::kList) {
      open_.back().node.items.push_back(std::move(node));
    } else {
      AddToMap(open_.back(), std::move(node));
    }
  }

  static void AddToMap(Collection& map, Yaml node) {
    if (!map.key) {
      if (node.kind != Yaml::Kind::kText) FailAt(node.line, "a key must be a name");
      const auto [first, is_new] = map.key_lines.emplace(node.text, node.line);
      if (!is_new) {
        FailAt(node.line, "the key {} is repeated; it is also on line {}", Quoted(node.text),
               first->second);
      }
      map.key = std::move(node);
      return;
    }
    node.key = map.key->text;
    node.key_line = map.key->line;
    if (node.kind == Yaml::Kind::kNull) {
      CheckLoneKey(*map.key);
      node.line = node.key_line;
    }
    map.node.items.push_back(std::move(node));
    map.key.reset();
  }

  std::string_view text_;
  int first_line_;
  size_t bytes_ = 0;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Yaml> anchors_;
  Yaml root_;
};

[[noreturn]] void FailOnKind(const Yaml& node, std::string_view wanted) {
  const std::string found = node.kind == Yaml::Kind::kText   ? Quoted(node.text)
                            : node.kind == Yaml::Kind::kList ? "a list"
                            : node.kind == Yaml::Kind::kMap  ? "a map"
                                                             : "nothing";
  FailAt(node.line, "expected {}{}, but found {}", wanted,
         node.key.empty() ? "" : " for " + Quoted(node.key), found);
}

Yaml ParseSpacedYaml(std::string_view text, int first_line) {
  const std::string quoted = QuoteExpressions(text, first_line);
  std::istringstream stream(quoted);
  TreeBuilder builder(quoted, first_line);
  try {
    YAML::Parser parser(stream);
    // On some malformed text, yaml-cpp finds empty documents without end.
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents > 8) FailAt(first_line, "this is not valid YAML");
    }
  } catch (const YAML::Exception& error) {
    FailAt(first_line + std::max(error.mark.line, 0),
           "this is not valid YAML ({}); check the indentation, brackets and quotes",
           AsUtf8(error.msg));
  }
  return builder.TakeRoot();
}

void CheckSameNesting(const Yaml& a, const Yaml& b) {
  const size_t shared = std::min(a.items.size(), b.items.size());
  for (size_t k = 0; k < shared; ++k) CheckSameNesting(a.items[k], b.items[k]);
  const std::vector<Yaml>& longer = a.items.size() > shared ? a.items : b.items;
  if (a.kind == b.kind && a.line == b.line && longer.size() == shared) return;
  FailAt(longer.size() > shared ? longer[shared].line : std::max(a.line, b.line),
         "tabs and spaces are mixed, and what this belongs to depends on a tab's width; indent "
         "with spaces");
}

}  // namespace

const Yaml* Yaml::Find(std::string_view name) const {
  for (const Yaml& entry : AsMap()) {
    if (entry.key == name) return &entry;
  }
  return nullptr;
}

const Yaml& Yaml::Get(std::string_view name, std::string_view owner) const {
  const Yaml* entry = Find(name);
  if (entry == nullptr) FailAt(line, "{} needs the key '{}'", owner, name);
  return *entry;
}

void Yaml::AllowKeys(const std::vector<std::string>& known,
                     const std::vector<std::string>& unsupported) const {
  for (const Yaml& entry : AsMap()) {
    if (std::find(unsupported.begin(), unsupported.end(), entry.key) != unsupported.end()) {
      FailAt(entry.key_line, "this version does not support '{}'", entry.key);
    }
    if (std::find(known.begin(), known.end(), entry.key) == known.end()) {
      FailAt(entry.key_line, Unknown("key", entry.key, known));
    }
  }
}

const std::string& Yaml::AsText() const {
  if (kind != Kind::kText) FailOnKind(*this, "a single value");
  return text;
}

bool Yaml::AsBool() const {
  const std::string word = absl::AsciiStrToLower(AsText());
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word != "false" && word != "no" && word != "off" && word != "0") {
    FailOnKind(*this, "true or false");
  }
  return false;
}

std::vector<const Yaml*> Yaml::AsList() const {
  if (kind == Kind::kMap) FailOnKind(*this, "a list");
  if (kind == Kind::kText) return {this};
  std::vector<const Yaml*> list;
  list.reserve(items.size());
  for (const Yaml& item : items) list.push_back(&item);
  return list;
}

const std::vector<Yaml>& Yaml::AsMap() const {
  if (kind != Kind::kMap && kind != Kind::kNull) {
    const bool has_colon = text.find(':') != std::string::npos;
    FailOnKind(*this, has_colon ? "'key: value' entries (with the space)" : "'key: value' entries");
  }
  return items;
}

// Tabs may indent, unless the tree depends on how wide they are.
Yaml ParseYaml(std::string_view text, int first_line) {
  const std::string tidy = TidyBlanks(text, first_line);
  std::optional<Yaml> tree;
  std::optional<Mistake> furthest;
  for (const size_t width : {2, 4, 8}) {
    const std::string spaced = ExpandIndentation(tidy, width);
    if (spaced == tidy) return ParseSpacedYaml(tidy, first_line);
    Yaml reading;
    try {
      reading = ParseSpacedYaml(spaced, first_line);
    } catch (const Mistake& mistake) {
      if (!furthest || mistake.line > furthest->line) furthest = mistake;
      continue;
    }
    if (tree) CheckSameNesting(*tree, reading);
    tree = std::move(reading);
  }
  if (!tree) FailAt(furthest->line, furthest->what());
  return *std::move(tree);
}

}  // namespace landrace::front
