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
    if (depth > kMaxYamlDepth) FailAt(line, "this is nested too deeply");
    if (bytes_ > kMaxYamlBytes) FailAt(line, "the file is too large once its aliases are expanded");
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
    Finish(std::move(closed.node), closed.anchor);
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
    if (node.kind == Yaml::Kind::kNull) node.line = node.key_line;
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
  if (word == "true" || word == "yes" || word == "1") return true;
  if (word != "false" && word != "no" && word != "0") FailOnKind(*this, "true or false");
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
  if (kind != Kind::kMap && kind != Kind::kNull) FailOnKind(*this, "'key: value' entries");
  return items;
}

Yaml ParseYaml(std::string_view text, int first_line) {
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

}  // namespace landrace::front
