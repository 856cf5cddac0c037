#include "generator/library.h"

#include <algorithm>

namespace landrace {

Library::Library(std::string_view text) {
  constexpr std::string_view kMark = "// --- ";
  for (size_t start = text.find(kMark); start != std::string_view::npos;) {
    const size_t colon = text.find(':', start);
    const size_t body = text.find('\n', colon) + 1;
    const size_t next = text.find(kMark, body);
    start += kMark.size();
    sections_.push_back({text.substr(start, colon - start),
                         text.substr(colon + 1, body - colon - 2), text.substr(body, next - body)});
    start = next;
  }
}

void Library::Use(std::string_view name) {
  const auto section = std::find_if(sections_.begin(), sections_.end(),
                                    [&](const Section& each) { return each.name == name; });
  if (section == sections_.end() || section->used) return;
  section->used = true;
  for (std::string_view rest = section->needs; !rest.empty();) {
    const size_t end = std::min(rest.find(' ', 1), rest.size());
    Use(rest.substr(1, end - 1));
    rest.remove_prefix(end);
  }
}

std::string Library::Text() const {
  std::string text;
  for (const Section& section : sections_) {
    if (!section.used) continue;
    text += section.text;
    if (!text.ends_with("\n\n")) text += '\n';
  }
  for (const std::string& line : instances_) text += line + '\n';
  return instances_.empty() ? text : text + '\n';
}

}  // namespace landrace
