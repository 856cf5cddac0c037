#include "task/names.h"

#include <bit>
#include <map>

#include "absl/strings/ascii.h"
#include "task/declarations.h"
#include "task/mistake.h"

namespace landrace::front {
namespace {

constexpr char32_t kNoCharacter = 0xfffd;

// Leaves out the blocks of spaces, quotes, dashes, operators and full-width forms, which come with
// pasted text and must not become part of a name.
bool IsForeignLetter(char32_t code) {
  const auto within = [&](char32_t low, char32_t high) { return low <= code && code <= high; };
  return code == U'µ' || (within(0xc0, 0x1fff) && code != U'×' && code != U'÷') ||
         within(0x2c00, 0x2dff) || within(0x3040, 0xd7ff) || within(0x20000, 0x3ffff);
}

}  // namespace

Utf8Character FirstCharacter(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return {lead};
  if (length == 1 || length > 4 || length > text.size()) return {kNoCharacter};
  char32_t code = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return {kNoCharacter};
    code = code << 6 | (text[i] & 0x3f);
  }
  return {code, length};
}

size_t NameLength(std::string_view text) {
  size_t at = 0;
  while (at < text.size()) {
    const Utf8Character next = FirstCharacter(text.substr(at));
    if (!absl::ascii_isalnum(text[at]) && text[at] != '_' && !IsForeignLetter(next.code)) break;
    at += next.length;
  }
  return at;
}

std::string AsciiName(std::string_view name) {
  std::string spelt;
  while (!name.empty()) {
    const Utf8Character next = FirstCharacter(name);
    spelt += IsForeignLetter(next.code) ? fmt::format("u{:04x}", uint32_t{next.code})
                                        : name.substr(0, next.length);
    name.remove_prefix(next.length);
  }
  return spelt;
}

void CheckTaskName(const std::string& name, std::string_view what, int line) {
  if (name.empty() || NameLength(name) != name.size() || absl::ascii_isdigit(name[0])) {
    FailAt(line, "the {} name {} must be made of letters, digits and _, with no digit first", what,
           Quoted(name));
  }
  CheckIdentifier(AsciiName(name), what, line);
}

void SpellNamesInAscii(Task& task) {
  std::map<std::string, std::string> written;
  const auto spell = [&](const std::string& name) {
    const auto entry = written.emplace(AsciiName(name), name).first;
    if (entry->second != name) {
      Fail("kernels would know both '{}' and '{}' as '{}'; rename one", entry->second, name,
           entry->first);
    }
    return entry->first;
  };
  for (const auto& [name, size] : std::exchange(task.dims, {})) task.dims[spell(name)] = size;
  for (TaskInput& input : task.inputs) input.name = spell(input.name);
  for (TaskOutput& output : task.outputs) output.name = spell(output.name);
  for (Node& node : task.graph) node.name = AsciiName(node.name);
}

}  // namespace landrace::front
