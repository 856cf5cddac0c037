// A YAML document as a plain tree with line numbers, of bounded depth and size, and with no
// repeated key. Everything here throws a Mistake.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace landrace::front {

struct Yaml {
  enum class Kind { kNull, kText, kList, kMap };

  Kind kind = Kind::kNull;
  int line = 1;
  std::string key;  // Of a map's entry.
  int key_line = 1;
  std::string text;
  char block_style = 0;     // '|' or '>' for a text that starts on the next line.
  std::vector<Yaml> items;  // A list's items or a map's entries, in the file's order.

  const Yaml* Find(std::string_view name) const;
  // `owner` names this map in the message.
  const Yaml& Get(std::string_view name, std::string_view owner) const;
  // Refuses any other key. Those in `unsupported` belong to the format but not to this version.
  void AllowKeys(const std::vector<std::string>& known,
                 const std::vector<std::string>& unsupported = {}) const;

  const std::string& AsText() const;
  bool AsBool() const;
  // Null counts as empty, and a lone text as a list of one.
  std::vector<const Yaml*> AsList() const;
  const std::vector<Yaml>& AsMap() const;
};

Yaml ParseYaml(std::string_view text, int first_line = 1);

}  // namespace landrace::front
